//! What the compactor keeps.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use reckon_journal::{Log, Memory};

use super::{config_map, proposal, put, start};
use crate::DECIDERS;
use crate::history::When;
use crate::model::{Kind, Seq};
use crate::store::{Proposal, Write};
use crate::system::{Error, Retention, System};

const MEBIBYTE: Retention = Retention { retain_seconds: None, max_disk_bytes: 1 << 20 };

fn filler(n: usize) -> String {
    format!("{n:10000}")
}

async fn put_hours_ago(system: &System, hours: i64) -> Seq {
    let time = Timestamp::now() - SignedDuration::from_hours(hours);
    let proposal = Proposal { time, ..proposal(config_map("a", &hours.to_string())) };
    system.submit(proposal).await.unwrap().ledger.head()
}

#[tokio::test]
async fn history_older_than_the_age_goes_and_the_objects_stay() {
    let journal = Arc::<Memory>::default();
    let system =
        start(&journal, DECIDERS, Retention { retain_seconds: Some(24 * 3600), ..Retention::default() });
    let old = put_hours_ago(&system, 30).await;
    system.settled().await.unwrap();
    system.tidy().await.unwrap();
    let young = put_hours_ago(&system, 20).await;
    system.tidy().await.unwrap();

    assert!((old..young).contains(&journal.extent().base));
    let refusal = system.history().moment(When::Seq(old.previous())).unwrap_err().to_string();
    assert!(refusal.contains("outside the history that is kept"), "{refusal}");
    let key = Kind::new("", "ConfigMap").key("default", "a");
    let before = system.history().object_at(&key, young.previous()).unwrap().unwrap();
    assert_eq!(before.to_value()["data"]["k"], "30");
    system.stop().await.unwrap();
}

#[tokio::test]
async fn the_bound_holds_and_most_of_it_is_history() {
    let journal = Arc::<Memory>::default();
    let system = start(&journal, DECIDERS, MEBIBYTE);
    for n in 0..400 {
        put(&system, "a", &filler(n)).await.unwrap();
        assert!(journal.usage().total() <= MEBIBYTE.max_disk_bytes);
        assert!(n < 100 || journal.usage().tail_bytes > MEBIBYTE.max_disk_bytes / 3, "write {n}");
    }
    system.stop().await.unwrap();
}

#[tokio::test]
async fn files_made_from_the_journal_count_only_for_the_history_that_stays() {
    let journal = Arc::<Memory>::default();
    let system = start(&journal, DECIDERS, Retention::default());
    for n in 0..200 {
        put(&system, "a", &filler(n)).await.unwrap();
        if n % 5 == 0 {
            system.snapshot().await.unwrap();
        }
    }
    // As much as the journal itself, and twice the new bound.
    system.set_derived_bytes(journal.usage().total());
    system.retain(MEBIBYTE);
    system.tidy().await.unwrap();

    let kept = journal.usage().total();
    assert!((MEBIBYTE.max_disk_bytes / 5..MEBIBYTE.max_disk_bytes / 2).contains(&kept), "{kept}");
    system.stop().await.unwrap();
}

#[tokio::test]
async fn objects_that_fill_the_bound_stop_writes_until_some_are_deleted() {
    let system = start(&Arc::default(), DECIDERS, MEBIBYTE);
    let mut stored = 0;
    let refusal = loop {
        match put(&system, &stored.to_string(), &filler(0)).await {
            Ok(_) => stored += 1,
            Err(refusal) => break refusal,
        }
        assert!(stored < 100, "the bound is passed");
    };
    assert!(refusal.to_string().contains("the live objects need nearly all of it"), "{refusal}");
    for n in 0..stored / 2 {
        let key = Kind::new("", "ConfigMap").key("default", &n.to_string());
        system.submit(proposal(Write::delete(key))).await.unwrap();
    }
    put(&system, "again", "").await.unwrap();
    system.stop().await.unwrap();
}

#[tokio::test]
async fn what_a_paused_decider_has_not_seen_is_never_dropped() {
    let journal = Arc::<Memory>::default();
    let system = start(&journal, DECIDERS, MEBIBYTE);
    system.set_paused("shards", true).await.unwrap();
    let mut answers = Vec::new();
    for n in 0..120 {
        answers.push(put(&system, "a", &filler(n)).await);
    }
    let Some(Err(refusal @ Error::Full(_))) = answers.pop() else { panic!("the bound is passed") };
    assert!(refusal.to_string().contains("`shards` is paused"), "{refusal}");
    assert_eq!(journal.extent().base, Seq::ZERO);

    system.set_paused("shards", false).await.unwrap();
    system.snapshot().await.unwrap();
    put(&system, "a", "").await.unwrap();
    assert!(system.status().await.unwrap().journal.warnings.is_empty());
    system.stop().await.unwrap();
}

#[tokio::test]
async fn brief_runs_share_one_snapshot() {
    let journal = Arc::<Memory>::default();
    for run in 0..5 {
        let system = start(&journal, DECIDERS, Retention::default());
        put(&system, "a", &run.to_string()).await.unwrap();
        system.stop().await.unwrap();
        assert_eq!(journal.snapshots().unwrap(), [journal.extent().head]);
    }
}

#[tokio::test]
async fn traffic_is_the_last_days_by_kind() {
    let system = start(&Arc::default(), DECIDERS, Retention::default());
    put_hours_ago(&system, 30).await;
    let time = Timestamp::now() - SignedDuration::from_hours(25);
    system.submit(Proposal { time, ..proposal(config_map("earlier", &filler(0).repeat(9))) }).await.unwrap();
    for n in 0..10 {
        put(&system, "a", &filler(n)).await.unwrap();
    }
    let largest = system.status().await.unwrap().journal.traffic.remove(0);
    assert_eq!(largest.kind, "ConfigMap");
    assert!((100_000..105_000).contains(&largest.bytes_per_day), "{largest:?}");
    system.stop().await.unwrap();
}
