//! The checks that every target makes of a launch, and what the launch reads and writes.

use std::iter::zip;
use std::ops::Range;

use smallvec::SmallVec;

use super::call::Call;
use super::config::{Config, Grid};
use super::slot::Memory;
use crate::declare::signature::requires::Fact;
use crate::declare::signature::{Fill, Parameter};
use crate::declare::{Code, Footprint};
use crate::driver::Geometry;
use crate::error::{Error, ErrorKind, Result, bail};
use crate::order::{Access, Resource, Usage};

pub(crate) type Bytes = SmallVec<[u8; 128]>;
pub(crate) type Accesses = SmallVec<[Access; 4]>;

/// Where a buffer lies.
pub(crate) struct Location {
    pub address: u64,
    /// What its [`Resource::Buffer`] is called, and the size of that.
    pub allocation: usize,
    pub allocation_size: usize,
    /// Its bytes within the allocation.
    pub range: Range<usize>,
}

impl<M: Memory> Call<'_, '_, M> {
    /// The uses of its buffers, once those have their addresses.
    #[inline]
    pub(crate) fn memory(&self) -> impl Iterator<Item = Access> + Clone {
        zip(self.params, &*self.slots).filter(|(param, _)| !param.is_host).filter_map(
            |(param, slot)| {
                let size = slot.len()? * param.size;
                Some(Access::memory(slot.words[0], size, Usage::of(param.is_mutable())))
            },
        )
    }

    /// Checks the launch, gives its buffers their addresses, and adds what it reads and writes to `accesses`.
    ///
    /// A stream takes these steps one by one, since it gets each address only by ordering the buffer.
    #[inline(always)]
    pub(crate) fn prepare(
        &mut self,
        code: &impl Code,
        footprint: &Footprint,
        accesses: &mut Accesses,
        mut locate: impl FnMut(&Parameter, &M::Buffer<'_>) -> Result<Location>,
    ) -> Result<Geometry> {
        let geometry = self.check(code)?;
        for (param, slot) in zip(self.params, &mut *self.slots) {
            let Some(buffer) = &slot.buffer else { continue };
            let Location { address, allocation, allocation_size, range } = locate(param, buffer)?;
            let Range { start, end } =
                if footprint.may_leave_views { 0..allocation_size } else { range };
            let resource = Resource::Buffer(allocation);
            accesses.push(Access { resource, start, end, write: param.is_mutable() });
            slot.words[0] = address;
        }
        footprint.state.iter().for_each(|&access| accesses.push(access));
        let has_pointer =
            zip(self.params, &*self.slots).any(|(param, slot)| slot.is_pointer_for(param));
        if has_pointer || !footprint.keeps_to(self.params) {
            accesses.push(Access::exclusive(Resource::Everything));
        }
        if !geometry.is_empty() {
            self.check_alignment()?;
        }
        Ok(geometry)
    }

    /// Makes the checks that need no address, and fills in the lengths.
    #[inline(always)]
    pub(crate) fn check(&mut self, code: &impl Code) -> Result<Geometry> {
        let geometry = match code.limits().ordinary(&self.request) {
            Some(geometry) => geometry,
            None => resolve(code, &self.request.config())?,
        };
        if let Some(list) = self.list {
            code.interface().check_list(list)?;
        }
        for (index, param) in self.params.iter().enumerate() {
            if let Fill::Len(buffers) = param.fill {
                self.slots[index].words[0] = self.common_len(param, buffers)?;
            } else if param.is_host {
                self.slots[index].check_array(param)?;
            }
        }
        if !self.entry.declaration.requires.is_empty() || geometry.is_empty() {
            self.check_requirements(code.limits().in_blocks(geometry))?;
        }
        Ok(geometry)
    }

    fn check_requirements(&self, geometry: Geometry) -> Result<()> {
        let facts = |fact| self.fact(fact, &geometry);
        let requirements = self.entry.declaration.requires;
        requirements.iter().try_for_each(|requirement| requirement.check(&geometry, &facts))?;

        let has_no_work = || {
            matches!(self.request.config().grid, Grid::Threads(0))
                || requirements.iter().any(|requirement| requirement.covers_nothing(&facts))
                || zip(self.params, &*self.slots)
                    .any(|(param, slot)| slot.len() == Some(0) && !param.is_host)
        };
        if geometry.is_empty() && !M::TAKES_EMPTY_GRIDS && !has_no_work() {
            bail!(
                Config,
                "the grid is {:?}, so no thread would run; round it up with `div_ceil`, or use `auto(n)`",
                geometry.grid
            );
        }
        Ok(())
    }

    /// The length that the buffers at these positions share, for the `#[len]` parameter `param`.
    #[inline]
    fn common_len(&self, param: &Parameter, buffers: &[usize]) -> Result<u64> {
        let mut shortest = usize::MAX;
        let mut longest = 0;
        for len in buffers.iter().filter_map(|&at| self.slots[at].len()) {
            shortest = shortest.min(len);
            longest = longest.max(len);
        }
        if shortest >= longest && longest <= param.max_len {
            return Ok(longest as u64);
        }
        Err(self.len_error(param, buffers))
    }

    #[cold]
    fn len_error(&self, param: &Parameter, buffers: &[usize]) -> Error {
        let Parameter { name, spelling, max_len, .. } = param;
        let mut lens =
            buffers.iter().filter_map(|&at| Some((self.params[at].name, self.slots[at].len()?)));
        let (first, len) = lens.next().unwrap_or_default();
        let message = match lens.find(|(_, other_len)| *other_len != len) {
            Some((other, other_len)) => format!(
                "`{first}` has {len} elements and `{other}` has {other_len}, \
                 but `#[len] {name}` needs them equally long"
            ),
            None => format!(
                "`{first}` has {len} elements, but the limit of `{name}: {spelling}` is {max_len}"
            ),
        };
        Error::new(ErrorKind::Argument, message)
    }

    fn fact(&self, fact: Fact, geometry: &Geometry) -> Option<i128> {
        Some(match fact {
            Fact::Value(at) => self.slots[at].integer(&self.params[at])?,
            Fact::Len(at) => self.slots[at].len().unwrap_or(0) as i128,
            Fact::IsSome(at) => self.slots[at].len().is_some().into(),
            Fact::IsNone(at) => self.slots[at].len().is_none().into(),
            Fact::Grid(axis) => geometry.grid[axis].into(),
            Fact::Block(axis) => geometry.block[axis].into(),
            Fact::Shared => geometry.shared.into(),
        })
    }
}

fn resolve(code: &impl Code, config: &Config) -> Result<Geometry> {
    let geometry = code.limits().resolve(config, |shared| code.best_block(shared))?;
    code.allow(&geometry)?;
    Ok(geometry)
}
