//! Held jobs, and peeking at jobs wherever they are.

use jobcell::internals::{FetchRequest, Pull};

use super::*;

on_both_drivers!(
    lanes_take_turns_and_each_keeps_its_order,
    a_gate_that_a_job_is_put_back_at_is_news_to_its_own_worker,
    peeking_pages_through_each_place_and_moves_nothing
);

async fn pull(consumer: &mut Consumer, most: usize) -> Vec<Reservation> {
    let wish = FetchRequest {
        pulls: vec![Pull { gate: lane("").gate, most, limits: Default::default(), since: 0 }],
        most,
        ..FetchRequest::default()
    };
    consumer.exchange(wish).await.unwrap().reservations
}

async fn lanes_take_turns_and_each_keeps_its_order(rig: Rig) {
    rig.push(7, Due::Now).await;
    let mut consumer = rig.consumer().await;
    let jobs = consumer.reserve(6).await.unwrap();
    end_all(&mut consumer, &jobs[..4], || End::Hold(lane("a"))).await;
    end_all(&mut consumer, &jobs[4..], || End::Hold(lane("b"))).await;
    assert_eq!((rig.counts().await, rig.queue.gates().await.unwrap()), ([1, 0, 0, 0, 0], vec![(lane("").gate, 6)]));

    let pulled = pull(&mut consumer, 4).await;
    assert_eq!((uids(&pulled), rig.counts().await), (vec![0, 1, 4, 5], [1, 4, 0, 0, 0]));
    consumer.ack(&pulled[2]).await.unwrap();
    assert_eq!(consumer.lease().surrender().await.unwrap(), 3);
    assert_eq!(rig.queue.counts().await.unwrap().held, 5, "each goes back to the front of its lane");

    let mut consumer = rig.consumer().await;
    let mut rest = pull(&mut consumer, 99).await;
    rest.sort_by_key(|job| job.entry.uid == "5");
    assert_eq!(uids(&rest), [0, 1, 2, 3, 5]);
    assert!(rest.iter().all(|job| job.entry.attempts == 0));
    end_all(&mut consumer, &rest, || End::Ack).await;
    assert_eq!(rig.counts().await, [1, 0, 0, 0, 6]);
    assert_eq!(rig.call::<u64>("EXISTS {q}:held {q}:lanes {q}:turns {q}:gates").await, 0);
}

async fn a_gate_that_a_job_is_put_back_at_is_news_to_its_own_worker(rig: Rig) {
    rig.push(1, Due::Now).await;
    let mut consumer = rig.consumer().await;
    let mut job = consumer.reserve(1).await.unwrap().remove(0);
    for (end, opened) in [(End::Hold(lane("a")), (1, 1)), (End::PutBack { started: false }, (2, 0))] {
        consumer.settle(job.token, Settlement::bare(&job.entry, end));
        let reply = consumer.exchange(FetchRequest::default()).await.unwrap();
        assert_eq!((reply.gates_opened, reply.gates_opened_here), opened);
        job = pull(&mut consumer, 1).await.remove(0);
    }
}

async fn peeking_pages_through_each_place_and_moves_nothing(rig: Rig) {
    rig.push(20, Due::Now).await;
    for seconds in [9, 8, 7, 6] {
        rig.push(1, Due::After(Duration::from_secs(seconds))).await;
    }
    let mut consumer = rig.consumer().await;
    let mut jobs = Vec::new();
    for _ in 0..3 {
        jobs.extend(consumer.reserve(5).await.unwrap());
    }
    end_all(&mut consumer, &jobs[..4], || End::Hold(lane("a"))).await;
    end_all(&mut consumer, &jobs[11..], || End::PutBack { started: false }).await;

    let before = rig.queue.counts().await.unwrap();
    for (place, expected) in [
        (JobState::Held, Vec::from_iter(0..4)),
        (JobState::Processing, Vec::from_iter(4..11)),
        (JobState::Ready, Vec::from_iter(11..20)),
        (JobState::Delayed, vec![23, 22, 21, 20]),
    ] {
        let seen = rig.peek(place).await.into_iter().map(|seen| seen.entry.unwrap().uid.parse::<u32>().unwrap());
        assert_eq!(Vec::from_iter(seen), expected, "{place}");
    }
    assert_eq!(rig.peek(JobState::Held).await[0].lane(), Some(lane("a")));
    assert_eq!(rig.peek(JobState::Delayed).await[0].due_at().unwrap().as_second(), 1_000_006);
    assert_eq!(rig.queue.counts().await.unwrap(), before);
}
