//! The crate as a Rust program sees it.

use std::time::Duration;

use jobcell::{Durability, ErrorKind, JobResult, NewJob, Queue, Redis};

use crate::support::*;

const LEASE: Duration = Duration::from_secs(60);

async fn open(stage: &Stage) -> Queue {
    Queue::open(&Redis::connect(&stage.url).await.unwrap(), Queue::DEFAULT_PREFIX).await.unwrap()
}

fn job(n: usize) -> NewJob {
    NewJob::new("a", &json!({ "n": n })).unwrap()
}

#[track_caller]
fn kind_of<T>(result: jobcell::Result<T>) -> ErrorKind {
    result.err().expect("it should fail").kind()
}

#[tokio::test]
async fn a_consumer_ends_jobs_as_a_worker_would() {
    let stage = Stage::new();
    let queue = open(&stage).await;
    let jobs = vec![job(0).keep_result(LEASE).unique("only").unwrap(), job(1), job(2)];
    let batch = queue.push_batch(jobs, NewJob::new("then", &()).ok()).await.unwrap();
    let mut consumer = queue.consumer(LEASE).await.unwrap();
    let [done, retried, dead] = <[_; 3]>::try_from(consumer.reserve(9).await.unwrap()).unwrap();
    assert_eq!((done.class(), done.params(), done.attempts()), ("a", r#"{"n":0}"#, 0));
    assert_eq!(kind_of(queue.consumer(LEASE).await.unwrap().ack(&done).await), ErrorKind::InvalidInput);
    consumer.ack(&done).await.unwrap();
    consumer.release(&retried, Duration::ZERO).await.unwrap();
    consumer.discard(&dead, "no good").await.unwrap();
    assert!(matches!(queue.wait_for_result(done.uid()).await.unwrap(), JobResult::Done { .. }));
    assert_eq!(stage.dead_letter(dead.uid())["message"], "no good");

    let again = consumer.reserve(9).await.unwrap().remove(0);
    assert_eq!((again.uid(), again.attempts()), (retried.uid(), 1));
    consumer.ack(&again).await.unwrap();
    let then = consumer.reserve(9).await.unwrap().remove(0);
    let params: Value = serde_json::from_str(then.params()).unwrap();
    assert_eq!(params, json!({ "batch": batch, "total": 3, "failed": 1, "params": [] }));
    assert!(!queue.push(job(3).unique("only").unwrap()).await.unwrap().duplicate);
    consumer.close().await.unwrap();
    stage.reaches(json!({ "ready": 2, "processing": 0, "done": 2, "dead": 1 }));
}

#[tokio::test]
async fn the_job_that_follows_a_batch_waits_for_its_due_time() {
    let stage = Stage::new();
    let then = job(0).due(jobcell::Due::At("2100-01-01T00:00Z".parse().unwrap()));
    open(&stage).await.push_batch(Vec::new(), Some(then)).await.unwrap();
    assert_eq!(stage.run("jobs list --json").json()["due_at"], "2100-01-01T00:00:00Z");
}

#[tokio::test]
async fn each_error_has_the_kind_that_says_what_to_do() {
    let mut stage = Stage::new();
    let queue = open(&stage).await;
    assert_eq!(kind_of(Redis::connect("ftp://x").await), ErrorKind::InvalidInput);
    assert_eq!(kind_of(NewJob::from_json("a", "{")), ErrorKind::InvalidInput);
    assert_eq!(kind_of(job(0).uid("")), ErrorKind::InvalidInput);

    let durable = queue.clone().with_durability(Durability { replicas: 1, disk: false }).await.unwrap();
    assert_eq!(kind_of(durable.push(job(0)).await), ErrorKind::NotDurable);

    let mut consumer = queue.consumer(LEASE).await.unwrap();
    stage.redis.call::<()>("DEL quiote_queue:leases");
    assert_eq!(kind_of(consumer.reserve(1).await), ErrorKind::LeaseLost);

    stage.redis.call::<()>("CONFIG SET maxmemory 1");
    let refused = queue.push_all(&[job(1), job(2)]).await.unwrap_err();
    assert_eq!((refused.kind(), refused.pushed()), (ErrorKind::Full, 0));
    stage.redis.call::<()>("CONFIG SET maxmemory 0");

    stage.redis.call::<()>("ACL SETUSER default -@scripting -lpush");
    assert_eq!(kind_of(queue.push(job(3)).await), ErrorKind::Denied);

    stage.redis.kill();
    assert_eq!(kind_of(queue.push(job(4)).await), ErrorKind::Unavailable);
}
