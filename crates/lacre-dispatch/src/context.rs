use lacre_sender::Sender;
use lacre_store::Store;

use crate::{Clock, Directory, Metrics};

/// What the parts of one node share.
pub struct Context {
    pub store: Store,
    pub directory: Directory,
    pub sender: Sender,
    pub clock: Clock,
    pub metrics: Metrics,
}
