//! When each key was last used, to the minute. No request waits for that to be stored.

use std::{sync::Arc, time::Duration};

use foldhash::HashMap;
use lacre_core::Timestamp;
use lacre_dispatch::Context;
use lacre_store::Store;
use parking_lot::Mutex;

const PRECISION: Duration = Duration::from_mins(1);
/// So that very many keys cost few commits.
const BETWEEN_WRITES: Duration = Duration::from_secs(1);
/// Past this many, keys are noted afresh.
const MOST_KNOWN: usize = 100_000;

#[derive(Default)]
pub(crate) struct KeyUses {
    state: Mutex<State>,
    writing: tokio::sync::Mutex<()>,
}

#[derive(Default)]
struct State {
    noted: HashMap<i64, Timestamp>,
    unwritten: Vec<(i64, Timestamp)>,
    is_write_planned: bool,
}

impl KeyUses {
    pub fn note(self: &Arc<Self>, context: &Arc<Context>, key: i64) {
        let (now, mut state) = (context.now(), self.state.lock());
        if state.noted.get(&key).is_some_and(|at| now.since(*at) < PRECISION) {
            return;
        }
        if state.noted.len() >= MOST_KNOWN {
            state.noted.clear();
        }
        state.noted.insert(key, now);
        state.unwritten.push((key, now));
        if !std::mem::replace(&mut state.is_write_planned, true) {
            let (uses, context) = (self.clone(), Arc::downgrade(context));
            tokio::spawn(async move {
                tokio::time::sleep(BETWEEN_WRITES).await;
                uses.state.lock().is_write_planned = false;
                if let Some(context) = context.upgrade() {
                    uses.write(&context.store).await;
                }
            });
        }
    }

    /// Stores what has been noted. If that fails, each key's next use is noted again.
    pub async fn write(&self, store: &Store) {
        let _writing = self.writing.lock().await;
        let (keys, times): (Vec<_>, Vec<_>) = self.state.lock().unwritten.drain(..).unzip();
        let Some(latest) = times.into_iter().max() else { return };
        if store.write_unlocked(move |tx| tx.note_keys_used(&keys, latest)).await.is_err() {
            self.state.lock().noted.clear();
        }
    }
}
