//! The driver's operations, for a program that runs jobs itself.

use std::time::Duration;

use crate::error::{Error, ErrorKind, Result};
use crate::job::{Failure, Kind};
use crate::store::queue::{self, LeaseLost};

/// Reserves jobs, and ends each with [`ack`](Self::ack), [`release`](Self::release) or [`discard`](Self::discard).
///
/// After an [`ErrorKind::Unavailable`], call it again: nothing is lost or done twice.
pub struct Consumer(pub(super) queue::Consumer);

/// A job that one consumer has, until it ends it or loses its lease.
#[derive(Debug)]
pub struct Reservation(queue::Reservation, String);

impl Consumer {
    /// Takes up to `most` due jobs, oldest first. Unreadable ones become dead letters, and cancelled ones are dropped.
    pub async fn reserve(&mut self, most: usize) -> Result<Vec<Reservation>> {
        let jobs = self.0.reserve(most).await.map_err(typed)?;
        Ok(jobs.into_iter().map(|job| Reservation(job, self.0.lease().consumer().to_owned())).collect())
    }

    /// Another consumer's would stand for whichever job has its place here.
    fn own<'a>(&self, Reservation(job, consumer): &'a Reservation) -> Result<&'a queue::Reservation> {
        let foreign = || Error::new(ErrorKind::InvalidInput, "only the consumer that reserved a job can end it");
        (consumer == self.0.lease().consumer()).then_some(job).ok_or_else(foreign)
    }

    /// The job is done.
    pub async fn ack(&mut self, job: &Reservation) -> Result<()> {
        self.0.ack(self.own(job)?).await.map_err(typed)
    }

    /// The job runs again after `delay`, with one more attempt spent.
    pub async fn release(&mut self, job: &Reservation, delay: Duration) -> Result<()> {
        self.0.release(self.own(job)?, delay).await.map_err(typed)
    }

    /// The job becomes a dead letter with this message.
    pub async fn discard(&mut self, job: &Reservation, message: &str) -> Result<()> {
        self.0.discard(self.own(job)?, Failure::new(Kind::Discarded, message)).await.map_err(typed)
    }

    /// Starts the lease afresh, and returns to the queue the jobs of consumers whose leases have run out.
    pub async fn renew(&self) -> Result<()> {
        for expired in self.0.lease().renew().await.map_err(typed)? {
            self.0.lease().queue().recover(&expired).await.map_err(typed)?;
        }
        Ok(())
    }

    /// Ends the lease, and returns the jobs that are still reserved to the front of the queue.
    pub async fn close(mut self) -> Result<()> {
        self.0.flush().await.map_err(typed)?;
        self.0.lease().surrender().await.map(drop).map_err(typed)
    }
}

impl Reservation {
    /// The same on every attempt.
    pub fn uid(&self) -> &str {
        &self.0.entry.uid
    }

    /// Without any leading backslash.
    pub fn class(&self) -> &str {
        &self.0.entry.class
    }

    /// JSON text as the producer wrote it, or `null`.
    pub fn params(&self) -> &str {
        self.0.entry.params()
    }

    /// How many are already spent.
    pub fn attempts(&self) -> u32 {
        self.0.entry.attempts
    }
}

fn typed(error: anyhow::Error) -> Error {
    if error.is::<LeaseLost>() { Error::new(ErrorKind::LeaseLost, error) } else { Error::of(error) }
}
