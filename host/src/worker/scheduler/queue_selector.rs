//! Which of a worker's queues may reserve next.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Work {
    None,
    /// Its handlers have all the slots or memory that they may.
    Blocked,
    Available,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Turn {
    Own,
    /// The queues ahead of it are blocked, so it may have what they cannot use.
    Spare,
    NotYet,
}

pub struct QueueSelector {
    /// One for each queue, or none for strict order.
    weights: Vec<u32>,
    queues: Vec<Standing>,
}

#[derive(Clone)]
struct Standing {
    work: Work,
    /// Jobs admitted, over the queue's weight.
    served: f64,
}

impl QueueSelector {
    pub fn new(queues: usize, weights: &[u32]) -> Self {
        Self { weights: weights.to_vec(), queues: vec![Standing { work: Work::Available, served: 0.0 }; queues] }
    }

    pub fn work(&self, index: usize) -> Work {
        self.queues[index].work
    }

    /// Returns whether that is news to the other queues.
    pub fn set_work(&mut self, index: usize, work: Work) -> bool {
        let queues = &mut self.queues;
        if work != Work::None && queues[index].work == Work::None {
            // A queue earns no credit while it is empty.
            let busy = queues.iter().filter(|queue| queue.work != Work::None);
            let least = busy.map(|queue| queue.served).reduce(f64::min);
            let most = queues.iter().map(|queue| queue.served).fold(0.0, f64::max);
            queues[index].served = queues[index].served.max(least.unwrap_or(most));
        }
        std::mem::replace(&mut queues[index].work, work) != work && queues.len() > 1
    }

    /// Returns whether that is news to the other queues.
    pub fn note_admitted(&mut self, index: usize, jobs: usize) -> bool {
        let counts = jobs > 0 && self.turn(index) != Turn::Spare;
        let Some(&weight) = self.weights.get(index).filter(|_| counts) else { return false };
        self.queues[index].served += jobs as f64 / f64::from(weight);
        true
    }

    /// With no weights nothing is ever served, so the first queue that has work comes first.
    pub fn turn(&self, index: usize) -> Turn {
        let own = (self.queues[index].served, index);
        let is_ahead =
            |work| self.queues.iter().enumerate().any(|(other, it)| it.work == work && (it.served, other) < own);
        match (is_ahead(Work::Available), is_ahead(Work::Blocked)) {
            (true, _) => Turn::NotYet,
            (false, true) => Turn::Spare,
            (false, false) => Turn::Own,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn serve(selector: &mut QueueSelector, turns: usize) -> [usize; 2] {
        let mut served = [0; 2];
        for _ in 0..turns {
            let next = usize::from(selector.work(0) != Work::Available || selector.turn(0) == Turn::NotYet);
            selector.note_admitted(next, 1);
            served[next] += 1;
        }
        served
    }

    #[test]
    fn queues_are_served_in_order_or_by_weight_with_no_credit_for_time_away() {
        assert_eq!(serve(&mut QueueSelector::new(2, &[]), 8), [8, 0]);
        for away in [Work::None, Work::Blocked] {
            let mut selector = QueueSelector::new(2, &[4, 1]);
            selector.set_work(0, away);
            assert_eq!(serve(&mut selector, 100), [0, 100]);
            selector.set_work(0, Work::Available);
            assert_eq!(serve(&mut selector, 100), [80, 20]);
        }
    }
}
