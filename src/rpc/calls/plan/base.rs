//! The difference between two sets of files, as writes to the live objects.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use reckon_actors::machine::Machine;
use reckon_actors::model::kinds::NAMESPACE;
use reckon_actors::model::{Key, Object, Scope, Seq, Source};
use reckon_actors::store::Write;

use crate::admission::Admitted;
use crate::debugger::merge::carry_over;

/// Whether it has no more than a new data directory does.
pub fn holds_nothing(machine: &Machine) -> bool {
    machine.ledger.objects().kinds().all(|kind| kind == NAMESPACE || machine.publishes(kind))
}

/// What `new` does beyond `old`. A machine that holds nothing is first brought to `old`.
pub fn difference(old: Admitted, new: Admitted, machine: &mut Machine, source: &Source) -> Result<Admitted> {
    if holds_nothing(machine) {
        super::propose(machine, source, old.writes.clone())?;
    }
    let live = machine.ledger.objects();
    let before: BTreeMap<&Key, &Write> =
        old.writes.iter().filter_map(|write| Some((write.key()?, write))).collect();
    let kept: BTreeSet<&Key> = new.writes.iter().filter_map(Write::key).collect();
    let dropped = before.keys().filter(|key| !kept.contains(*key)).map(|&key| Write::delete(key.clone()));
    let dropped: Vec<Write> = dropped.collect();
    let pruned = |key: &Key| new.writes.iter().rev().map_while(scope_of).any(|scope| scope.contains(key));

    let changed = new.writes.iter().filter_map(|write| {
        let was = write.key().and_then(|key| before.get(key).copied());
        match (write, was) {
            (Write::Put { key, .. }, _) if !pruned(key) => {
                let old = was.and_then(object_of);
                let new = object_of(write)?;
                match live.get(key) {
                    _ if old.as_ref() == Some(&new) => None,
                    Some(live) => Some(Write::put(key.clone(), carry_over(old.as_ref(), &new, live))),
                    None => Some(write.clone()),
                }
            }
            (Write::Reject(now), Some(Write::Reject(then))) if now == then => None,
            _ => Some(write.clone()),
        }
    });
    let writes = changed.chain(dropped).collect();
    let rejected =
        new.rejected.iter().filter(|rejection| !old.rejected.contains(rejection)).cloned().collect();
    Ok(Admitted { writes, rejected, ..new })
}

/// A feed's prunes stand at its end. What lies in them, such as a catalog, is replaced as a whole.
fn scope_of(write: &Write) -> Option<&Scope> {
    match write {
        Write::Prune(scope) => Some(scope),
        _ => None,
    }
}

fn object_of(write: &Write) -> Option<Object> {
    match write {
        Write::Put { draft, .. } => Some(draft.numbered(Seq::ZERO)),
        _ => None,
    }
}
