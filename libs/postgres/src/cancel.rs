//! Cancellation, which comes on a connection of its own with the key that a session was given.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio::sync::watch;

/// What PostgreSQL calls a process id and a secret key. Both are random here.
pub(crate) type Key = (i32, i32);

/// The sessions that can be cancelled.
#[derive(Clone, Default)]
pub(crate) struct Cancellers(Arc<Mutex<HashMap<Key, watch::Sender<()>>>>);

impl Cancellers {
    pub(crate) fn enrol(&self) -> Cancellable {
        let (sender, requests) = watch::channel(());
        loop {
            let key = (rand::random_range(1..i32::MAX), rand::random());
            if let Entry::Vacant(entry) = self.lock().entry(key) {
                entry.insert(sender);
                return Cancellable { key, requests, among: self.clone() };
            }
        }
    }

    /// A wrong key does nothing, and is not told so.
    pub(crate) fn cancel(&self, key: Key) {
        if let Some(session) = self.lock().get(&key) {
            session.send_replace(());
        }
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<Key, watch::Sender<()>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// One session's place among them, until it is dropped.
pub(crate) struct Cancellable {
    pub(crate) key: Key,
    requests: watch::Receiver<()>,
    among: Cancellers,
}

impl Cancellable {
    /// A request that came while nothing ran must not cancel what runs next.
    pub(crate) fn forget(&mut self) {
        self.requests.mark_unchanged();
    }

    pub(crate) async fn requested(&mut self) {
        // The sender lives as long as this does.
        let _ = self.requests.changed().await;
    }
}

impl Drop for Cancellable {
    fn drop(&mut self) {
        self.among.lock().remove(&self.key);
    }
}
