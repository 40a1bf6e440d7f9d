//! `why --at` restores only a part of each decider. It must say what the whole of them would.

use std::fs;
use std::sync::Arc;

use itertools::Itertools;
use reckon::storage::data_dir::DataDir;
use reckon_actors::DECIDERS;
use reckon_actors::decider::{Change, Subject};
use reckon_actors::history::{History, When};
use reckon_actors::machine::Machine;
use reckon_actors::model::Seq;
use reckon_actors::model::kinds::NAMESPACE;
use reckon_journal::Disk;

use crate::support::{Reckon, shared};

/// Asks about each namespace and an object of each kind in it, at each of `tenths` of the history. Returns
/// how many explanations there were.
fn assert_explains_alike(reckon: &Reckon, tenths: &[u64]) -> usize {
    let journal = Disk::read_only(DataDir::new(&reckon.data).journal()).unwrap();
    let history = History::new(Arc::new(journal), DECIDERS);
    let mut explained = 0;
    for tenth in tenths {
        let moment = history.moment(When::Seq(Seq(history.extent().head.0 * tenth / 10))).unwrap();
        let whole = Machine::at(&history, moment).unwrap();
        let objects = whole.ledger.objects();
        let samples = objects.iter().map(|(key, _)| key).unique_by(|key| (key.kind(), key.namespace()));
        let samples = samples.flat_map(|key| [key.clone(), NAMESPACE.key("", key.namespace())]);
        for key in samples.unique() {
            let subject = Subject::Object(key.clone());
            let creation = Change { key: key.clone(), before: None, after: objects.get(&key).cloned() };
            let partial = Machine::to_explain(&history, moment, DECIDERS, |_| vec![subject.clone()]).unwrap();
            let [found, expected] = [&partial, &whole].map(|machine| {
                let runners = machine.seats.iter().map(|seat| seat.running().unwrap());
                let objects = partial.ledger.objects();
                runners
                    .map(|it| (it.explain_among(objects, &subject), it.explain_silence(&creation)))
                    .collect_vec()
            });
            assert_eq!(found, expected, "{key} at {moment}");
            explained += found.iter().filter(|(explanation, _)| explanation.is_some()).count();
        }
    }
    explained
}

#[test]
fn the_demo_is_explained_alike() {
    let reckon = Reckon::new();
    reckon.run(&["demo", "data", "--no-serve"]).ok();
    assert!(assert_explains_alike(&reckon, &[8, 10]) > 30);
}

#[test]
#[ignore = "needs ../shared"]
fn recorded_incidents_are_explained_alike() {
    let logs = fs::read_dir(shared("incidents/logs")).unwrap().map(|entry| entry.unwrap().path());
    let explained = logs.sorted().step_by(3).map(|log| {
        let reckon = Reckon::new();
        reckon.run(&["import", log.to_str().unwrap()]).ok();
        assert_explains_alike(&reckon, &[10])
    });
    assert!(explained.sum::<usize>() > 50);
}
