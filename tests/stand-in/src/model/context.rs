//! Contexts, and each thread's current one.

use std::cell::RefCell;

use triple_chevron_ptx::Target;

use super::{Model, Status, code};
use crate::abi::Ptr;

thread_local!(static STACK: RefCell<Vec<u64>> = const { RefCell::new(Vec::new()) });

pub(super) struct Context {
    pub id: u64,
    pub device: usize,
    pub target: Target,
    /// The error of a kernel that nobody has waited for yet.
    pub pending: Option<u32>,
    sticky: Option<u32>,
    retains: u32,
}

/// A primary context keeps its handle when it is made again; only its id tells the two apart.
fn primary(device: u32) -> u64 {
    0x1000 * (1 + u64::from(device))
}

fn current_handle() -> u64 {
    STACK.with_borrow(|stack| stack.last().copied().unwrap_or(0))
}

impl Model {
    pub fn retain_primary(&mut self, context: Ptr<u64>, device: u32) -> Status {
        let fresh = self.new_context(device)?;
        self.contexts.entry(primary(device)).or_insert(fresh).retains += 1;
        context.set(primary(device))
    }

    pub fn release_primary(&mut self, device: u32) -> Status {
        let context = self.context(primary(device))?;
        context.retains -= 1;
        if context.retains == 0 { self.destroy_context(primary(device)) } else { Ok(()) }
    }

    pub fn create_context(&mut self, context: Ptr<u64>, _flags: u32, device: u32) -> Status {
        let fresh = self.new_context(device)?;
        let handle = fresh.id;
        self.contexts.insert(handle, fresh);
        self.push_current(handle)?;
        context.set(handle)
    }

    pub fn destroy_context(&mut self, handle: u64) -> Status {
        let id = self.context(handle)?.id;
        self.contexts.remove(&handle);
        self.objects.retain(|_, (context, _)| *context != id);
        Ok(())
    }

    pub fn get_current(&mut self, context: Ptr<u64>) -> Status {
        context.set(current_handle())
    }

    pub fn set_current(&mut self, handle: u64) -> Status {
        STACK.with_borrow_mut(Vec::pop);
        if handle == 0 { Ok(()) } else { self.push_current(handle) }
    }

    pub fn push_current(&mut self, handle: u64) -> Status {
        STACK.with_borrow_mut(|stack| stack.push(handle));
        Ok(())
    }

    pub fn pop_current(&mut self, context: Ptr<u64>) -> Status {
        context.set(STACK.with_borrow_mut(Vec::pop).ok_or(code::INVALID_CONTEXT)?)
    }

    pub fn context_id(&mut self, handle: u64, id: Ptr<u64>) -> Status {
        id.set(self.context(if handle == 0 { current_handle() } else { handle })?.id)
    }

    /// The thread's context, unless a kernel has ruined it.
    pub(super) fn current(&mut self) -> Status<&mut Context> {
        let context = self.context(current_handle())?;
        context.sticky.map_or(Ok(context), Err)
    }

    /// Ends a wait of the host, which is when a kernel's fault comes to light.
    pub(super) fn report_fault(&mut self) -> Status {
        let context = self.current()?;
        context.sticky = context.pending;
        context.sticky.map_or(Ok(()), Err)
    }

    fn context(&mut self, handle: u64) -> Status<&mut Context> {
        match handle {
            0 => self.misuse(code::INVALID_CONTEXT, "no current context"),
            _ if !self.contexts.contains_key(&handle) => {
                self.misuse(code::CONTEXT_IS_DESTROYED, "a destroyed context")
            }
            _ => Ok(self.contexts.get_mut(&handle).unwrap()),
        }
    }

    fn new_context(&mut self, device: u32) -> Status<Context> {
        let target = self.target(device)?;
        Ok(Context {
            id: self.new_handle(),
            device: device as usize,
            target,
            pending: None,
            sticky: None,
            retains: 0,
        })
    }
}
