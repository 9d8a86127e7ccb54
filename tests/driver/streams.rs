//! What only the stream driver does.

use super::*;

impl Rig {
    async fn xadd(&self, uid: u32) -> String {
        self.call(&format!(r#"XADD {{q}}:stream * entry '{{"uid":"{uid}","job_class":"A"}}'"#)).await
    }

    async fn stream_length(&self) -> u64 {
        self.call("XLEN {q}:stream").await
    }
}

#[tokio::test]
async fn any_producer_can_add_to_the_stream_or_the_list() {
    let rig = Rig::new(Driver::Stream).await;
    rig.xadd(1).await;
    rig.call::<()>("XADD {q}:stream * other field").await;
    rig.xadd(2).await;
    rig.call::<()>(r#"LPUSH {q}:ready '{"uid":"0","job_class":"A"}'"#).await;
    assert_eq!(rig.counts().await, [4, 0, 0, 0, 0]);

    let mut consumer = rig.consumer().await;
    let jobs = consumer.reserve(9).await.unwrap();
    assert_eq!((uids(&jobs), rig.counts().await), (vec![0, 1, 2], [0, 3, 0, 1, 0]));
    let letters = rig.queue.dead_page(None, true, 9).await.unwrap();
    assert_eq!(letters[0].letter.kind, Kind::Malformed);
    assert_eq!(rig.queue.dead_entries(&letters).await.unwrap(), [br#"["other","field"]"#]);
}

#[tokio::test]
async fn a_long_job_keeps_no_later_entry_in_the_stream() {
    let rig = Rig::new(Driver::Stream).await;
    rig.push(5, Due::Now).await;
    let mut consumer = rig.consumer().await;
    let jobs = consumer.reserve(4).await.unwrap();
    end_all(&mut consumer, &jobs[1..], || End::Ack).await;
    assert_eq!((rig.stream_length().await, rig.counts().await), (2, [1, 1, 0, 0, 3]));
    consumer.ack(&jobs[0]).await.unwrap();
    assert_eq!((rig.stream_length().await, rig.counts().await), (1, [1, 0, 0, 0, 4]));
}

#[tokio::test]
async fn an_entry_stays_until_every_other_group_has_acked_it() {
    let rig = Rig::new(Driver::Stream).await;
    rig.call::<()>("XGROUP CREATE {q}:stream audit 0 MKSTREAM").await;
    let ids = [rig.xadd(0).await, rig.xadd(1).await, rig.xadd(2).await];
    let mut consumer = rig.consumer().await;
    let jobs = consumer.reserve(9).await.unwrap();
    end_all(&mut consumer, &jobs, || End::Ack).await;
    for (step, kept) in [
        ("XREADGROUP GROUP audit reader COUNT 2 STREAMS {q}:stream >".to_owned(), 3),
        (format!("XACK {{q}}:stream audit {}", ids[1]), 3),
        (format!("XACK {{q}}:stream audit {}", ids[0]), 1),
        ("XGROUP DESTROY {q}:stream audit".to_owned(), 0),
    ] {
        rig.call::<()>(&step).await;
        assert!(consumer.reserve(9).await.unwrap().is_empty());
        assert_eq!((rig.stream_length().await, rig.counts().await), (kept, [0, 0, 0, 0, 3]), "after {step}");
    }
}

#[tokio::test]
async fn a_group_that_is_ahead_trims_nothing_that_has_yet_to_run() {
    let rig = Rig::new(Driver::Stream).await;
    rig.push(3, Due::Now).await;
    rig.call::<()>("XGROUP CREATE {q}:stream audit $").await;
    let mut consumer = rig.consumer().await;
    for uid in 0..3 {
        let jobs = consumer.reserve(1).await.unwrap();
        consumer.ack(&jobs[0]).await.unwrap();
        assert_eq!((uids(&jobs), rig.stream_length().await), (vec![uid], u64::from(2 - uid)));
    }
}

#[tokio::test]
async fn the_driver_changes_only_when_no_job_would_be_stranded() {
    let rig = Rig::new(Driver::List).await;
    let change =
        async |driver| rig.queue.clone().with_driver(driver).await.map(drop).map_err(|error| error.to_string());
    rig.push(2, Due::Now).await;
    let mut consumer = rig.consumer().await;
    consumer.reserve(1).await.unwrap();
    assert!(change(Driver::Stream).await.unwrap_err().contains("{q} uses the list driver"));
    consumer.lease().surrender().await.unwrap();
    change(Driver::Stream).await.unwrap();

    // This handle was opened before the change, and follows it.
    rig.push(1, Due::Now).await;
    assert_eq!(rig.stream_length().await, 1);
    assert!(change(Driver::List).await.unwrap_err().contains("{q} uses the stream driver"));
    let mut consumer = rig.consumer().await;
    let jobs = consumer.reserve(9).await.unwrap();
    assert_eq!(uids(&jobs), [0, 1, 2]);
    consumer.lease().surrender().await.unwrap();
    change(Driver::List).await.unwrap();
    assert_eq!(uids(&rig.consumer().await.reserve(9).await.unwrap()), [0, 1, 2]);
    assert_eq!((rig.stream_length().await, rig.counts().await), (0, [0, 3, 0, 0, 0]));
}

#[tokio::test]
async fn a_dead_worker_does_not_keep_the_driver_from_changing_for_good() {
    let rig = Rig::new(Driver::List).await;
    rig.push(1, Due::Now).await;
    let mut gone = rig.consumer().await;
    gone.reserve(1).await.unwrap();
    rig.wait(11);
    assert!(rig.queue.clone().with_driver(Driver::Stream).await.is_err(), "it still owns a job");
    rig.queue.recover(gone.lease().consumer()).await.unwrap();
    rig.queue.clone().with_driver(Driver::Stream).await.unwrap();
    assert_eq!(uids(&rig.consumer().await.reserve(9).await.unwrap()), [0]);
}
