//! The five operations, delays, dead letters and recovery.

use jobcell::internals::LeaseLost;

use super::*;

on_both_drivers!(
    jobs_come_out_in_order_and_end_in_three_ways,
    a_delayed_job_is_not_reserved_early,
    ending_a_reservation_twice_spares_its_twin,
    params_keep_their_bytes_through_every_move,
    dead_letters_are_listed_retried_and_forgotten,
    an_expired_run_loses_its_jobs_to_the_front_of_the_queue,
    a_waiter_sees_a_job_and_claims_nothing,
);

async fn jobs_come_out_in_order_and_end_in_three_ways(rig: Rig) {
    rig.push(4, Due::Now).await;
    let mut consumer = rig.consumer().await;
    let jobs = consumer.reserve(3).await.unwrap();
    assert_eq!((uids(&jobs), rig.counts().await), (vec![0, 1, 2], [1, 3, 0, 0, 0]));

    consumer.ack(&jobs[0]).await.unwrap();
    consumer.release(&jobs[1], Duration::ZERO).await.unwrap();
    consumer.discard(&jobs[2], refusal()).await.unwrap();
    assert_eq!(rig.counts().await, [2, 0, 0, 1, 1]);
    let jobs = consumer.reserve(9).await.unwrap();
    assert_eq!((uids(&jobs), jobs[1].entry.attempts), (vec![3, 1], 1));
}

async fn a_delayed_job_is_not_reserved_early(rig: Rig) {
    rig.push(1, Due::After(Duration::from_secs(5))).await;
    let mut consumer = rig.consumer().await;
    for _ in 0..2 {
        rig.wait(4);
        assert!(consumer.reserve(1).await.unwrap().is_empty());
        rig.wait(1);
        let job = consumer.reserve(1).await.unwrap().remove(0);
        consumer.release(&job, Duration::from_secs(5)).await.unwrap();
    }
    assert_eq!(rig.counts().await, [0, 0, 1, 0, 0]);
}

async fn ending_a_reservation_twice_spares_its_twin(rig: Rig) {
    rig.queue.push_all(&vec![job().uid("7").unwrap(); 2]).await.unwrap();
    let mut consumer = rig.consumer().await;
    let jobs = consumer.reserve(2).await.unwrap();
    consumer.ack(&jobs[0]).await.unwrap();
    consumer.ack(&jobs[0]).await.unwrap();
    consumer.release(&jobs[0], Duration::ZERO).await.unwrap();
    assert_eq!(rig.counts().await, [0, 1, 0, 0, 1]);
}

async fn params_keep_their_bytes_through_every_move(rig: Rig) {
    const PARAMS: &str = r#"{"n":9007199254740993, "a":[],"o":{},"z":"\u0000"}"#;
    let second = Duration::from_secs(1);
    rig.queue.push(NewJob::from_json("A", PARAMS).unwrap().due(Due::After(second))).await.unwrap();
    let take = async |consumer: &mut Consumer| {
        rig.wait(1);
        let job = consumer.reserve(1).await.unwrap().remove(0);
        assert_eq!((job.entry.uid.as_str(), job.entry.params()), ("0", PARAMS));
        job
    };
    let mut consumer = rig.consumer().await;
    let job = take(&mut consumer).await;
    consumer.release(&job, second).await.unwrap();
    take(&mut consumer).await;
    assert_eq!(consumer.lease().surrender().await.unwrap(), 1);
    let mut consumer = rig.consumer().await;
    let job = take(&mut consumer).await;
    consumer.discard(&job, refusal()).await.unwrap();
    rig.queue.retry_dead(&rig.queue.dead_page(None, false, 9).await.unwrap()).await.unwrap();
    assert_eq!(take(&mut consumer).await.entry.attempts, 0);
}

async fn dead_letters_are_listed_retried_and_forgotten(rig: Rig) {
    rig.push(3, Due::Now).await;
    let mut consumer = rig.consumer().await;
    for job in consumer.reserve(3).await.unwrap() {
        consumer.discard(&job, refusal()).await.unwrap();
        rig.wait(1);
    }
    let mut letters = rig.queue.dead_page(None, true, 2).await.unwrap();
    letters.extend(rig.queue.dead_page(Some(&letters[1].place), true, 2).await.unwrap());
    assert_eq!(Vec::from_iter(letters.iter().map(|buried| buried.letter.uid.as_str())), ["2", "1", "0"]);
    let letter = rig.queue.dead_letter("1").await.unwrap().unwrap().letter;
    assert_eq!((letter.kind, letter.message.as_str(), letter.attempts), (Kind::Discarded, "no", 1));

    for expected in [1, 0] {
        assert_eq!(rig.queue.retry_dead(&letters[..1]).await.unwrap(), expected);
        assert_eq!(rig.queue.forget_dead(&letters[2..]).await.unwrap(), expected);
    }
    assert_eq!(rig.counts().await, [1, 0, 0, 1, 0]);
    assert_eq!(uids(&consumer.reserve(9).await.unwrap()), [2]);
}

async fn an_expired_run_loses_its_jobs_to_the_front_of_the_queue(rig: Rig) {
    rig.push(10_001, Due::Now).await;
    let (mut gone, mut jobs) = (rig.consumer().await, Vec::new());
    while jobs.len() < 10_000 {
        jobs.extend(gone.reserve(500).await.unwrap());
    }
    let mut heir = rig.consumer().await;
    assert_eq!(rig.queue.recover(gone.lease().consumer()).await.unwrap(), 0, "its lease still holds");
    rig.wait(11);
    assert_eq!(heir.lease().renew().await.unwrap(), [gone.lease().consumer()]);
    assert_eq!(rig.queue.recover(gone.lease().consumer()).await.unwrap(), 10_000);

    assert!(gone.ack(&jobs[0]).await.unwrap_err().is::<LeaseLost>());
    assert!(gone.lease().renew().await.unwrap_err().is::<LeaseLost>());
    assert_eq!(rig.counts().await, [10_001, 0, 0, 0, 0]);
    let mut again = Vec::new();
    while again.len() < 10_001 {
        again.extend(heir.reserve(1000).await.unwrap());
    }
    assert_eq!(uids(&again), Vec::from_iter(0..10_001));
    assert_eq!((again[0].entry.attempts, again[0].crashes, again[10_000].crashes), (0, 1, 0));

    end_all(&mut heir, &again, || End::Ack).await;
    heir.lease().surrender().await.unwrap();
    assert_eq!(rig.counts().await, [0, 0, 0, 0, 10_001]);
    assert_eq!(rig.call::<u64>("EXISTS {q}:processing {q}:leases {q}:crashes").await, 0);
    assert_eq!(rig.call::<u64>("XLEN {q}:stream").await, 0);
}

async fn a_waiter_sees_a_job_and_claims_nothing(rig: Rig) {
    let mut consumer = rig.consumer().await;
    let cursor = consumer.exchange(Default::default()).await.unwrap().cursor;
    let waiter = rig.queue.with_connection(rig.queue.redis().dedicated());
    assert!(!waiter.wait_until_ready(cursor.as_deref(), Duration::from_millis(10)).await.unwrap());
    let (woken, ()) = tokio::join!(waiter.wait_until_ready(cursor.as_deref(), LEASE), rig.push(2, Due::Now));
    assert!(woken.unwrap());
    assert_eq!(uids(&consumer.reserve(9).await.unwrap()), [0, 1]);
}
