//! Noticing a request that is answered before its body has been read. Its connection cannot carry
//! another, and a client that is not told so loses the next request that it sends there.

use std::{
    pin::Pin,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    task::{Context, Poll, ready},
};

use hyper::body::{Body, Bytes, Frame, Incoming, SizeHint};

/// Whether a connection's current request has some of its body still to come.
#[derive(Clone, Default)]
pub(super) struct Unread(Arc<AtomicBool>);

pub(super) struct WatchedBody {
    body: Incoming,
    unread: Unread,
}

impl Unread {
    pub fn watch(&self, body: Incoming) -> WatchedBody {
        self.0.store(!body.is_end_stream(), Ordering::Relaxed);
        WatchedBody { body, unread: self.clone() }
    }

    pub fn remains(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

impl Body for WatchedBody {
    type Data = Bytes;
    type Error = hyper::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<hyper::Result<Frame<Bytes>>>> {
        let frame = ready!(Pin::new(&mut self.body).poll_frame(context));
        if frame.is_none() || self.body.is_end_stream() {
            self.unread.0.store(false, Ordering::Relaxed);
        }
        Poll::Ready(frame)
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
