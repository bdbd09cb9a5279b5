//! Who goes next: critical work first, and within a rank, each rule in turn.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Mutex, MutexGuard, PoisonError},
};

use tokio::sync::oneshot;

use crate::session::Lane;

/// So many turns at a time. When ordinary work has them all, critical work gets up to a quarter more.
pub struct Turns(Mutex<Queue>);

/// Lower goes first: the rank, the round, and the order of arrival.
type Place = (bool, u64, u64);

#[derive(Default)]
struct Queue {
    size: usize,
    /// By rank, as is `round`.
    taken: [usize; 2],
    waiting: BTreeMap<Place, oneshot::Sender<()>>,
    arrivals: u64,
    /// The round that is being served. A lane has one place in each round.
    round: [u64; 2],
    last_rounds: HashMap<Lane, u64>,
}

/// A place in the queue, and then the turn itself. Dropping it gives up either.
pub struct Turn<'a> {
    turns: &'a Turns,
    place: Place,
}

impl Turns {
    pub fn new(size: usize) -> Self {
        Self(Mutex::new(Queue { size, ..Queue::default() }))
    }

    pub fn resize(&self, size: usize) {
        let mut queue = self.queue();
        queue.size = size;
        queue.serve();
    }

    pub async fn take(&self, lane: &Lane) -> Turn<'_> {
        let (place, called) = {
            let mut queue = self.queue();
            let place = queue.next_place(lane);
            (place, queue.wait_at(place))
        };
        let turn = Turn { turns: self, place };
        let _ = called.await;
        turn
    }

    fn queue(&self) -> MutexGuard<'_, Queue> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Turn<'_> {
    /// Whether critical work has a turn beside this ordinary one.
    pub fn is_outranked(&self) -> bool {
        self.place.0 && self.turns.queue().taken[1] > 0
    }

    /// Lets whatever has since come ahead of it go first.
    pub async fn give_way(&self) {
        let called = {
            let mut queue = self.turns.queue();
            queue.taken[usize::from(!self.place.0)] -= 1;
            queue.wait_at(self.place)
        };
        let _ = called.await;
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        let mut queue = self.turns.queue();
        if queue.waiting.remove(&self.place).is_none() {
            queue.taken[usize::from(!self.place.0)] -= 1;
            queue.serve();
        }
    }
}

impl Queue {
    fn next_place(&mut self, lane: &Lane) -> Place {
        if self.waiting.is_empty() && self.taken == [0, 0] {
            self.last_rounds.clear();
        }
        let current = self.round[usize::from(lane.critical)];
        let round =
            *self.last_rounds.entry(lane.clone()).and_modify(|last| *last = current.max(*last + 1)).or_insert(current);
        self.arrivals += 1;
        (!lane.critical, round, self.arrivals)
    }

    fn wait_at(&mut self, place: Place) -> oneshot::Receiver<()> {
        let (call, called) = oneshot::channel();
        self.waiting.insert(place, call);
        self.serve();
        called
    }

    fn serve(&mut self) {
        while let Some(next) = self.waiting.first_entry() {
            let ((ordinary, round, _), [others, critical]) = (*next.key(), self.taken);
            if others + critical >= self.size && (ordinary || critical >= self.size.div_ceil(4)) {
                return;
            }
            let rank = usize::from(!ordinary);
            (self.round[rank], self.taken[rank]) = (round.max(self.round[rank]), self.taken[rank] + 1);
            let _ = next.remove().send(());
        }
    }
}

#[cfg(test)]
mod tests {
    use futures_util::{FutureExt, future::join_all};

    use super::*;

    #[tokio::test]
    async fn critical_work_goes_first_and_a_noisy_rule_takes_only_its_turn() {
        let (turns, order) = (Turns::new(1), Mutex::new(String::new()));
        let work = async |rule: char| {
            let _turn = turns.take(&Lane { critical: rule.is_uppercase(), rule: rule.into() }).await;
            order.lock().unwrap().push(rule);
            tokio::task::yield_now().await;
        };
        join_all("nnnnnaabC".chars().map(work)).await;
        assert_eq!(*order.lock().unwrap(), "nCabnannn");
    }

    #[tokio::test]
    async fn hung_ordinary_work_does_not_hold_up_critical_work() {
        let (turns, lane) = (Turns::new(4), |critical| Lane { critical, rule: String::new() });
        let (ordinary, critical) = (lane(false), lane(true));
        let _hung = join_all((0..4).map(|_| turns.take(&ordinary))).await;
        let taken = [&ordinary, &critical, &critical].map(|lane| turns.take(lane).now_or_never());
        assert_eq!(taken.each_ref().map(Option::is_some), [false, true, false]);
    }
}
