//! The buffers that a graph owns. Every use of a handle is checked here.

use std::ops::Range;

use bytemuck::Pod;

use super::handle::{Handle, Handles, Id, Region, Span};
use crate::declare::signature::{ParamKind, Parameter};
use crate::declare::{Code, Footprint};
use crate::driver::Geometry;
use crate::error::{Error, ErrorKind, Result, bail};
use crate::guard::Lease;
use crate::interop::DeviceRepr;
use crate::launch::{Accesses, Call, Location};
use crate::order::{Access, Resource};

/// The part of a backend that has its memory. Ranges are of bytes, and lie within their storage.
pub(super) trait Allocator {
    /// One buffer, of any element type.
    type Storage: Send + Sync;

    /// Zeroed memory for kernels. Its size fits an `isize`.
    fn zeros<T: Pod + DeviceRepr + Send + Sync>(&self, len: usize) -> Result<Self::Storage>;

    /// Zeroed memory on the host. Its size fits an `isize`.
    fn pinned<T: Pod + Send + Sync>(&self, len: usize) -> Result<Self::Storage>;

    fn read(&self, storage: &Self::Storage, start: usize, into: &mut [u8]) -> Result<()>;

    fn write(&self, storage: &mut Self::Storage, start: usize, from: &[u8]) -> Result<()>;

    /// Lends what [`pinned`](Self::pinned) made, once no replay uses it.
    fn host(storage: &mut Self::Storage, range: Range<usize>) -> Result<&mut [u8]>;

    /// The address of a buffer, if the backend can reach it. `name` is for the error.
    fn locate(&self, name: &str, storage: &mut Self::Storage) -> Result<u64>;
}

pub(super) struct Buffers<A: Allocator> {
    graph: Id,
    all: Vec<Buffer<A::Storage>>,
    /// The record for the faults of its kernels with `guard(recover)`, once it has one of those.
    pub lease: Option<Lease>,
}

struct Buffer<S> {
    /// `None` once it has been taken back.
    storage: Option<S>,
    /// Found at first use, since adding a buffer cannot fail.
    address: Option<u64>,
    /// Whether others hold it too, so that it may only be read.
    is_shared: bool,
    name: Option<String>,
    size: usize,
    element_size: usize,
}

impl<A: Allocator> Buffers<A> {
    pub fn new() -> Self {
        Self { graph: Id::unique(), all: Vec::new(), lease: None }
    }

    /// `storage` holds `len` elements of type `T`.
    pub fn add<T>(&mut self, storage: A::Storage, len: usize) -> Handle<T> {
        let handle = Handle::new(self.graph, self.all.len(), 0, len);
        self.all.push(Buffer {
            storage: Some(storage),
            address: None,
            is_shared: false,
            name: None,
            size: handle.span.size,
            element_size: size_of::<T>(),
        });
        handle
    }

    /// Like [`add`](Self::add), for a buffer that may only be read.
    pub fn share<T>(&mut self, storage: A::Storage, len: usize) -> Handle<T> {
        let handle = self.add(storage, len);
        self.all[handle.span.buffer].is_shared = true;
        handle
    }

    /// `name` is what the caller calls the handle.
    pub fn check_writable(&self, name: &str, span: Span) -> Result<()> {
        self.check(name, span)?;
        if self.all[span.buffer].is_shared {
            bail!(Argument, "`{name}` came from `Graph::share`, so it can only be read");
        }
        Ok(())
    }

    pub fn rename(&mut self, span: Span, name: String) -> Result<()> {
        self.check("buffer", span)?;
        self.all[span.buffer].name = Some(name);
        Ok(())
    }

    /// Names what is accessed. Of a buffer it names the elements too, unless they are all of it.
    pub fn describe(&self, Access { resource, start, end, .. }: Access) -> String {
        let name = match resource {
            Resource::Buffer(buffer) => return self.describe_bytes(buffer, start..end),
            Resource::Variables(_) => "module variables",
            Resource::Libraries => "library state",
            Resource::FaultRecord => "the record of faults",
            Resource::Output => "printed text",
            Resource::Everything | Resource::Memory | Resource::BuffersOf(_) => "any memory",
        };
        name.to_owned()
    }

    fn describe_bytes(&self, buffer: usize, Range { start, end }: Range<usize>) -> String {
        let Buffer { size, element_size, .. } = self.all[buffer];
        let name = self.name(buffer);
        if end - start == size {
            return name;
        }
        format!("{name}[{}..{}]", start / element_size, end.div_ceil(element_size))
    }

    /// `name` is what the caller calls the handle.
    pub fn resolve(&mut self, on: &A, name: &str, span: Span) -> Result<Region> {
        self.check(name, span)?;
        let address = self.all[span.buffer].locate(on, name)?;
        Ok(Region { span, address: address + span.start as u64 })
    }

    /// Checks a launch on these buffers.
    #[inline(always)]
    pub fn prepare(
        &mut self,
        on: &A,
        call: &mut Call<'_, '_, Handles>,
        code: &impl Code,
        footprint: &Footprint,
        accesses: &mut Accesses,
    ) -> Result<Geometry> {
        let geometry = call.prepare(code, footprint, accesses, |param, &span| {
            if param.is_mutable() {
                self.check_writable(param.name, span)?;
            }
            Ok(Location {
                address: self.resolve(on, param.name, span)?.address,
                allocation: span.buffer,
                allocation_size: self.all[span.buffer].size,
                range: span.range(),
            })
        })?;
        check_aliasing(call)?;
        Ok(geometry)
    }

    /// Like [`resolve`](Self::resolve), after [`locate_all`](Self::locate_all).
    pub fn region(&self, span: Span) -> Result<Region> {
        self.check("buffer", span)?;
        let address = self.all[span.buffer].address.expect("all buffers have been located");
        Ok(Region { span, address: address + span.start as u64 })
    }

    /// Checks that the backend can reach them all, since each replay is ordered against them all.
    pub fn locate_all(&mut self, on: &A) -> Result<()> {
        for index in 0..self.all.len() {
            if self.all[index].address.is_none() {
                let name = self.name(index);
                self.all[index].locate(on, &name)?;
            }
        }
        Ok(())
    }

    pub fn get(&self, span: Span) -> Result<&A::Storage> {
        self.check("buffer", span)?;
        self.all[span.buffer].storage.as_ref().ok_or_else(taken)
    }

    pub fn get_mut(&mut self, span: Span) -> Result<&mut A::Storage> {
        self.check_writable("buffer", span)?;
        self.all[span.buffer].storage.as_mut().ok_or_else(taken)
    }

    /// Each buffer in order, for a launch. That is an error once one is gone.
    pub fn all(&mut self) -> Result<impl Iterator<Item = &mut A::Storage>> {
        if self.all.iter().any(|buffer| buffer.storage.is_none()) {
            bail!(Argument, "the graph cannot be launched, since a buffer has been taken back");
        }
        Ok(self.all.iter_mut().filter_map(|buffer| buffer.storage.as_mut()))
    }

    /// The buffers that have not been taken back.
    pub fn remaining(&self) -> impl Iterator<Item = &A::Storage> {
        self.all.iter().filter_map(|buffer| buffer.storage.as_ref())
    }

    /// Gives up a whole buffer, if `unwrap` finds it to be of the type that the caller wants.
    pub fn take<T>(
        &mut self,
        span: Span,
        unwrap: impl FnOnce(A::Storage) -> Result<T, A::Storage>,
    ) -> Result<T> {
        self.check_writable("buffer", span)?;
        let buffer = &mut self.all[span.buffer];
        let storage = buffer.storage.take().ok_or_else(taken)?;
        let unwrapped = if span.size == buffer.size { unwrap(storage) } else { Err(storage) };
        unwrapped.or_else(|storage| {
            buffer.storage = Some(storage);
            bail!(Argument, "a slice or a cast cannot be taken back; use the buffer's first handle")
        })
    }

    fn name(&self, buffer: usize) -> String {
        self.all[buffer].name.clone().unwrap_or_else(|| format!("buffer {buffer}"))
    }

    fn check(&self, name: &str, span: Span) -> Result<()> {
        if span.graph != self.graph {
            bail!(Argument, "`{name}` is a handle of another graph");
        }
        Ok(())
    }
}

impl<S> Buffer<S> {
    fn locate(&mut self, on: &impl Allocator<Storage = S>, name: &str) -> Result<u64> {
        let storage = self.storage.as_mut().ok_or_else(taken)?;
        match self.address {
            Some(address) => Ok(address),
            None => Ok(*self.address.insert(on.locate(name, storage)?)),
        }
    }
}

/// The handles that a launch is passed, with their parameters' positions.
pub(super) fn spans(call: &Call<'_, '_, Handles>) -> impl Iterator<Item = (usize, Span)> {
    call.slots.iter().enumerate().filter_map(|(position, slot)| Some((position, slot.buffer?)))
}

/// Does for handles what the borrow checker does for references.
fn check_aliasing(call: &Call<'_, '_, Handles>) -> Result<()> {
    let is_unique =
        |param: &Parameter| param.is_mutable() && !matches!(param.kind, ParamKind::Pointer { .. });
    for (unique, span) in spans(call).filter(|&(at, _)| is_unique(&call.params[at])) {
        if let Some((other, _)) =
            spans(call).find(|&(at, other)| at != unique && span.overlaps(other))
        {
            let unique = call.params[unique].label();
            let other = call.params[other].label();
            bail!(Argument, "`{unique}` is `&mut`, but overlaps `{other}`");
        }
    }
    Ok(())
}

fn taken() -> Error {
    Error::new(ErrorKind::Argument, "the buffer has been taken back from the graph")
}
