//! A cache with one value for each living `CudaContext`, read without a lock.

use std::cell::UnsafeCell;
use std::ptr::null_mut;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{Arc, Mutex, OnceLock, Weak};

use cudarc::driver::CudaContext;

use super::lock;

/// A chain of slots. It keeps no context alive, and a dead context's slot is used again.
///
/// A slot's `Weak` pins the address in `key`, so only that very context can match it. Whoever reads
/// a value therefore holds its context, while a value is only replaced once nobody does.
pub(crate) struct PerContext<T, Context = CudaContext> {
    key: AtomicPtr<Context>,
    value: UnsafeCell<Option<(Weak<Context>, T)>>,
    next: OnceLock<Box<Self>>,
}

// SAFETY: see above; values are shared between threads, and dropped by any of them.
unsafe impl<T: Send + Sync, Context: Send + Sync> Sync for PerContext<T, Context> {}

impl<T, Context> PerContext<T, Context> {
    pub const fn new() -> Self {
        Self {
            key: AtomicPtr::new(null_mut()),
            value: UnsafeCell::new(None),
            next: OnceLock::new(),
        }
    }

    #[inline]
    pub fn get<'a>(&'a self, context: &'a Arc<Context>) -> Option<&'a T> {
        let mut slot = self;
        while slot.key.load(Acquire).cast_const() != Arc::as_ptr(context) {
            slot = slot.next.get()?;
        }
        // SAFETY: the key was published after the value, which stays while `context` is borrowed.
        unsafe { &*slot.value.get() }.as_ref().map(|(_, value)| value)
    }

    /// Stores the value, unless another thread has stored one first.
    #[cold]
    pub fn insert<'a>(&'a self, context: &'a Arc<Context>, value: T) -> &'a T {
        static WRITER: Mutex<()> = Mutex::new(());
        let _writer = lock(&WRITER);
        if let Some(first) = self.get(context) {
            return first;
        }
        let mut slot = self;
        // SAFETY: only the holder of the lock writes.
        while unsafe { &*slot.value.get() }
            .as_ref()
            .is_some_and(|(owner, _)| owner.strong_count() > 0)
        {
            slot = slot.next.get_or_init(|| Box::new(Self::new()));
        }
        // Orders this thread after the last reader, who dropped the context when it had finished.
        std::sync::atomic::fence(Acquire);
        // SAFETY: the slot is empty or its context is dead, so nobody reads it. The old value lives
        // until the key has changed, so that no new context can take the address in the old key.
        let old = unsafe { slot.value.get().replace(Some((Arc::downgrade(context), value))) };
        slot.key.store(Arc::as_ptr(context).cast_mut(), Release);
        drop(old);
        self.get(context).expect("it has just been stored")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slots_of_dead_contexts_are_used_again() {
        let (cache, lasting) = (PerContext::<usize, ()>::new(), Arc::new(()));
        cache.insert(&lasting, usize::MAX);
        std::thread::scope(|scope| {
            for thread in 0..4 {
                let (cache, lasting) = (&cache, &lasting);
                scope.spawn(move || {
                    for round in (thread..4000).step_by(4) {
                        let context = Arc::new(());
                        assert_eq!(cache.get(&context), None);
                        assert_eq!(*cache.insert(&context, round), round);
                        assert_eq!(*cache.insert(&context, 0), round);
                        assert_eq!(cache.get(lasting), Some(&usize::MAX));
                    }
                });
            }
        });
        assert!(
            std::iter::successors(Some(&cache), |slot| slot.next.get().map(Box::as_ref)).count()
                <= 5
        );
    }
}
