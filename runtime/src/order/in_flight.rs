//! Keeps a value for each piece of work until that has ended.

use smallvec::SmallVec;

use super::Order;
use crate::driver::Event;
use crate::error::Result;

/// Asking about an event takes ten times as long as recording it, so that is done in bulk.
const MIN_TO_RETIRE: usize = 64;

/// How many searches are worth one question about an event.
const SEARCHES_PER_QUESTION: usize = 4;

/// Work on the streams of one context, oldest first. Its events end with that context.
pub(crate) struct InFlight<T> {
    entries: Vec<Entry<T>>,
    spare_events: Vec<Event<'static>>,
    /// How many entries the last [`retire`](Self::retire) has left.
    survivors: usize,
    /// How often they have been searched since.
    searches: usize,
}

pub(super) struct Entry<T> {
    /// The id of its stream.
    pub stream: u64,
    pub event: Event<'static>,
    pub value: T,
}

impl<T> InFlight<T> {
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub(super) fn newest_first(&self) -> impl Iterator<Item = &Entry<T>> {
        self.entries.iter().rev()
    }

    /// Retires now and then, so that searches do not meet ended work for ever once nothing is pushed.
    pub(super) fn count_search(&mut self) -> Result<()> {
        self.searches += 1;
        if self.searches >= SEARCHES_PER_QUESTION * MIN_TO_RETIRE.max(self.len()) {
            self.retire()?;
        }
        Ok(())
    }

    /// Keeps `value` until the stream's work so far has ended. The stream is not being captured.
    pub fn push(&mut self, order: &Order<'_>, value: T) -> Result<()> {
        if self.len() >= MIN_TO_RETIRE.max(2 * self.survivors) {
            self.retire()?;
        }
        let stream = order.id()?;
        let event = self.spare_events.pop().map_or_else(Event::lasting, Ok)?;
        order.raw().record(event)?;
        self.entries.push(Entry { stream, event, value });
        Ok(())
    }

    /// Drops the values of the work that has ended, and says how many those were.
    pub fn retire(&mut self) -> Result<usize> {
        // For each stream that has one, the position of its last entry that has ended.
        let mut ended = SmallVec::<[(u64, usize); 8]>::new();
        for (index, entry) in self.entries.iter().enumerate().rev() {
            let is_settled = ended.iter().any(|&(stream, _)| stream == entry.stream);
            if !is_settled && entry.event.is_done()? {
                ended.push((entry.stream, index));
            }
        }
        let count = self.len();
        let mut positions = 0..;
        let has_ended = |entry: &mut Entry<T>| {
            let index = positions.next();
            ended.iter().any(|&(stream, last)| stream == entry.stream && index <= Some(last))
        };
        self.spare_events.extend(self.entries.extract_if(.., has_ended).map(|entry| entry.event));
        self.survivors = self.len();
        self.searches = 0;
        Ok(count - self.len())
    }
}

impl<T> Default for InFlight<T> {
    fn default() -> Self {
        let entries = Vec::with_capacity(MIN_TO_RETIRE);
        let spare_events = Vec::with_capacity(MIN_TO_RETIRE);
        Self { entries, spare_events, survivors: 0, searches: 0 }
    }
}
