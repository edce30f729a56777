//! The buffers that a graph owns. Every use of a handle is checked here.

use super::backend::Engine;
use super::handle::{Handle, Span};
use super::unique_id;
use crate::error::{Error, ErrorKind, Result, bail};

/// A span that has been checked, and its address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Region {
    pub span: Span,
    pub address: u64,
}

impl Region {
    /// Itself, if it can hold `T`s. Only that of a [cast](Handle::cast) may not.
    pub fn aligned<T>(self, name: &str) -> Result<Self> {
        match (align_of::<T>(), self.address % align_of::<T>() as u64) {
            (_, 0) => Ok(self),
            (align, excess) => bail!(
                Argument,
                "`{name}` must be aligned to {align} bytes, but starts {excess} past such a boundary"
            ),
        }
    }
}

pub(super) struct Buffers<B: Engine> {
    pub graph: u64,
    owned: Vec<Owned<B::Storage>>,
    /// How many have been taken back.
    taken: usize,
}

struct Owned<S> {
    storage: Option<S>,
    /// Found at first use, since adding a buffer cannot fail.
    address: Option<u64>,
    name: Option<String>,
    size: usize,
    element_size: usize,
}

impl<B: Engine> Buffers<B> {
    pub fn new() -> Self {
        Self { graph: unique_id(), owned: Vec::new(), taken: 0 }
    }

    /// `storage` holds `len` elements of type `T`.
    pub fn add<T>(&mut self, storage: B::Storage, len: usize) -> Handle<T> {
        let handle = Handle::new(self.graph, self.owned.len(), 0, len);
        let (size, element_size) = (handle.span.size, size_of::<T>());
        self.owned.push(Owned {
            storage: Some(storage),
            address: None,
            name: None,
            size,
            element_size,
        });
        handle
    }

    pub fn rename(&mut self, span: Span, name: String) -> Result<()> {
        self.check("buffer", span)?;
        self.owned[span.buffer].name = Some(name);
        Ok(())
    }

    /// Names a buffer and, unless they are all of it, the elements that these bytes touch.
    pub fn describe(&self, buffer: usize, start: usize, end: usize) -> String {
        let Owned { name, size, element_size, .. } = &self.owned[buffer];
        let name = name.clone().unwrap_or_else(|| format!("buffer {buffer}"));
        match end - start == *size {
            true => name,
            false => format!("{name}[{}..{}]", start / element_size, end.div_ceil(*element_size)),
        }
    }

    /// `name` is what the caller calls the handle.
    pub fn resolve(&mut self, on: &B, name: &str, span: Span) -> Result<Region> {
        self.check(name, span)?;
        Ok(Region { span, address: self.owned[span.buffer].locate(on, name)? + span.start as u64 })
    }

    /// Like [`resolve`](Self::resolve), once all have been located.
    pub fn region(&self, span: Span) -> Result<Region> {
        self.check("buffer", span)?;
        Ok(Region {
            span,
            address: self.owned[span.buffer].address.unwrap_or(0) + span.start as u64,
        })
    }

    /// Checks that the backend can reach them all, since each replay is ordered against them all.
    pub fn locate_all(&mut self, on: &B) -> Result<()> {
        for (index, owned) in self.owned.iter_mut().enumerate() {
            if owned.address.is_none() {
                owned
                    .locate(on, &owned.name.clone().unwrap_or_else(|| format!("buffer {index}")))?;
            }
        }
        Ok(())
    }

    pub fn get(&self, span: Span) -> Result<&B::Storage> {
        self.check("buffer", span)?;
        self.owned[span.buffer].storage.as_ref().ok_or_else(taken)
    }

    pub fn get_mut(&mut self, span: Span) -> Result<&mut B::Storage> {
        self.check("buffer", span)?;
        self.owned[span.buffer].storage.as_mut().ok_or_else(taken)
    }

    /// All of them in order, unless one is gone.
    pub fn all(&mut self) -> Result<impl Iterator<Item = &mut B::Storage>> {
        if self.taken > 0 {
            bail!(Argument, "the graph cannot be launched, since a buffer has been taken back");
        }
        Ok(self.owned.iter_mut().filter_map(|owned| owned.storage.as_mut()))
    }

    /// Gives up a whole buffer, if `unwrap` finds it to be of the type that the caller wants.
    pub fn take<T>(
        &mut self,
        span: Span,
        unwrap: impl FnOnce(B::Storage) -> Result<T, B::Storage>,
    ) -> Result<T> {
        self.check("buffer", span)?;
        let owned = &mut self.owned[span.buffer];
        let storage = owned.storage.take().ok_or_else(taken)?;
        match if span.size == owned.size { unwrap(storage) } else { Err(storage) } {
            Ok(buffer) => {
                self.taken += 1;
                Ok(buffer)
            }
            Err(storage) => {
                owned.storage = Some(storage);
                bail!(
                    Argument,
                    "a slice or a cast cannot be taken back; use the buffer's first handle"
                )
            }
        }
    }

    fn check(&self, name: &str, span: Span) -> Result<()> {
        if span.graph != self.graph {
            bail!(Argument, "`{name}` is a handle of another graph");
        }
        Ok(())
    }
}

impl<S> Owned<S> {
    fn locate(&mut self, on: &impl Engine<Storage = S>, name: &str) -> Result<u64> {
        match (self.address, &mut self.storage) {
            (_, None) => Err(taken()),
            (Some(address), _) => Ok(address),
            (None, Some(storage)) => Ok(*self.address.insert(on.locate(name, storage)?)),
        }
    }
}

fn taken() -> Error {
    Error::new(ErrorKind::Argument, "the buffer has been taken back from the graph")
}
