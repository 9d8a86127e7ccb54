//! Which of a worker's queues may reserve next.

use parking_lot::Mutex;

pub struct Rota {
    /// One for each queue, or none for strict order.
    weights: Vec<u32>,
    queues: Mutex<Vec<Standing>>,
}

#[derive(Clone)]
struct Standing {
    has_work: bool,
    /// Jobs reserved, over the queue's weight.
    served: f64,
}

impl Rota {
    pub fn new(queues: usize, weights: &[u32]) -> Self {
        Self { weights: weights.to_vec(), queues: Mutex::new(vec![Standing { has_work: true, served: 0.0 }; queues]) }
    }

    /// Returns whether that is news to the other queues.
    pub fn set_has_work(&self, index: usize, has_work: bool) -> bool {
        let mut queues = self.queues.lock();
        if has_work && !queues[index].has_work {
            // A queue earns no credit while it is empty.
            let least = queues.iter().filter(|queue| queue.has_work).map(|queue| queue.served).reduce(f64::min);
            let most = queues.iter().map(|queue| queue.served).fold(0.0, f64::max);
            queues[index].served = queues[index].served.max(least.unwrap_or(most));
        }
        std::mem::replace(&mut queues[index].has_work, has_work) != has_work && queues.len() > 1
    }

    /// Returns whether that is news to the other queues.
    pub fn note_reserved(&self, index: usize, jobs: usize) -> bool {
        let Some(&weight) = self.weights.get(index).filter(|_| jobs > 0) else { return false };
        self.queues.lock()[index].served += jobs as f64 / f64::from(weight);
        true
    }

    /// With no weights nothing is ever served, so the first queue that has work comes first.
    pub fn is_next(&self, index: usize) -> bool {
        let queues = self.queues.lock();
        let own = (queues[index].served, index);
        !queues.iter().enumerate().any(|(other, queue)| queue.has_work && (queue.served, other) < own)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn serve(rota: &Rota, turns: usize) -> [usize; 2] {
        let mut served = [0; 2];
        for _ in 0..turns {
            let next = usize::from(!(rota.queues.lock()[0].has_work && rota.is_next(0)));
            rota.note_reserved(next, 1);
            served[next] += 1;
        }
        served
    }

    #[test]
    fn queues_are_served_in_order_or_by_weight_with_no_credit_for_idling() {
        assert_eq!(serve(&Rota::new(2, &[]), 8), [8, 0]);
        let rota = Rota::new(2, &[4, 1]);
        rota.set_has_work(0, false);
        assert_eq!(serve(&rota, 100), [0, 100]);
        rota.set_has_work(0, true);
        assert_eq!(serve(&rota, 100), [80, 20]);
    }
}
