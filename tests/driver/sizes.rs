//! Whole batches and large entries, which the scripts take pains not to read.

use super::*;

on_both_drivers!(
    whole_batches_are_acked_wherever_they_lie,
    large_entries_keep_their_bytes_through_every_move,
    large_entries_behind_tiny_ones_are_read_one_at_a_time
);

async fn processing(rig: &Rig) -> Vec<u32> {
    let uid = |sighting: JobSnapshot| sighting.entry.unwrap().uid.parse().unwrap();
    let mut uids: Vec<_> = rig.peek(JobState::Processing).await.into_iter().map(uid).collect();
    uids.sort_unstable();
    uids
}

async fn whole_batches_are_acked_wherever_they_lie(rig: Rig) {
    rig.push(80, Due::Now).await;
    let (mut consumer, mut batches) = (rig.consumer().await, Vec::new());
    for _ in 0..4 {
        batches.push(consumer.reserve(20).await.unwrap());
    }
    consumer.release(&batches[2][5], Duration::from_secs(9)).await.unwrap();
    // In the middle, the oldest, the oldest again, and one that is no longer whole.
    for (batch, done) in [(1, 20), (0, 40), (0, 40), (2, 59)] {
        end_all(&mut consumer, &batches[batch], || End::Ack).await;
        assert_eq!(rig.counts().await, [0, 79 - done, 1, 0, done]);
    }
    assert_eq!(processing(&rig).await, Vec::from_iter(60..80));
    end_all(&mut consumer, &batches[3], || End::Ack).await;
    assert_eq!(rig.queue.counts().await.unwrap().unowned, 0);
    assert_eq!(
        rig.call::<u32>(&format!("HLEN {{q}}:owned:{}", consumer.lease().consumer())).await,
        2,
        "nothing is left of them"
    );
}

async fn large_entries_keep_their_bytes_through_every_move(rig: Rig) {
    let params = |n: usize| format!(r#"[ "{}" ]"#, "é".repeat(n % 2 * 5000 + n));
    rig.queue.push_all(&Vec::from_iter((0..12).map(|n| NewJob::from_json("A", &params(n)).unwrap()))).await.unwrap();
    let mut gone = rig.consumer().await;
    let jobs = gone.reserve(12).await.unwrap();
    gone.ack(&jobs[1]).await.unwrap();
    gone.discard(&jobs[3], refusal()).await.unwrap();
    assert_eq!(processing(&rig).await, [0, 2, 4, 5, 6, 7, 8, 9, 10, 11]);
    assert!(rig.queue.unowned(false).await.unwrap().is_empty());

    rig.wait(11);
    assert_eq!(rig.queue.recover(gone.lease().consumer()).await.unwrap(), 10);
    rig.queue.retry_dead(&rig.queue.dead_page(None, true, 9).await.unwrap()).await.unwrap();
    let mut heir = rig.consumer().await;
    let jobs = heir.reserve(12).await.unwrap();
    assert_eq!(uids(&jobs), [0, 2, 4, 5, 6, 7, 8, 9, 10, 11, 3]);
    assert!(jobs.iter().all(|job| job.entry.params() == params(job.entry.uid.parse().unwrap())));
    end_all(&mut heir, &jobs, || End::Ack).await;
    assert_eq!(rig.counts().await, [0, 0, 0, 0, 12]);
    assert_eq!(
        rig.call::<u32>(&format!("HLEN {{q}}:owned:{}", heir.lease().consumer())).await,
        2,
        "nothing is left of them"
    );
}

async fn large_entries_behind_tiny_ones_are_read_one_at_a_time(rig: Rig) {
    let large = NewJob::new("A", &["x".repeat(1 << 20)]).unwrap();
    let mut consumer = rig.consumer().await;
    for (due, state) in [(Due::Now, JobState::Ready), (Due::After(Duration::from_secs(1)), JobState::Delayed)] {
        rig.push(21, due).await;
        rig.queue.push_all(&vec![large.clone().due(due); 4]).await.unwrap();
        rig.wait(1);
        let page = rig.queue.peek(state, &mut PeekCursor::default(), 99).await.unwrap();
        assert!(page.len() == 22, "{state}");
        let mut sizes = Vec::new();
        while sizes.iter().sum::<usize>() < 25 {
            let jobs = consumer.reserve(99).await.unwrap();
            assert!(jobs.iter().filter(|job| job.entry.text().len() > 1 << 20).count() <= 1, "{state}");
            sizes.push(jobs.len());
            end_all(&mut consumer, &jobs, || End::Ack).await;
        }
    }
}
