//! Reads the files on both sides of a change.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use itertools::Itertools;

use crate::admission::Feed;
use crate::cli::feed;
use crate::debugger::outcome::Rejected;
use crate::input::render::Repository;
use crate::input::revision::{Revision, checkout_of};
use crate::rpc::calls::plan::Unknown;
use crate::runtime::blocking::join;

pub struct Sides {
    pub feed: Feed,
    pub base: Option<Feed>,
    pub notes: Vec<String>,
    /// The roots that could not be rendered.
    pub unknowns: Vec<Unknown>,
    /// Those of them that could in the base.
    pub rejected: Vec<Rejected>,
}

/// `base` holds paths, or one git revision.
pub fn read(mut new: feed::Args, base: Vec<PathBuf>, render: bool) -> Result<Sides> {
    let has_base = !base.is_empty();
    let revision = revision(&base, &new.paths)?;
    let old_paths = match &revision {
        Some(revision) => {
            new.paths.iter().map(|path| revision.counterpart(path)).flatten_ok().try_collect()?
        }
        None => base,
    };
    let mut old = feed::Args { paths: old_paths, namespace: new.namespace.clone(), ..Default::default() };
    let mut repositories = None;
    if render {
        let old_top = revision.as_ref().map(Revision::top);
        repositories = Some([rendered(&mut new, None)?, rendered(&mut old, old_top)?]);
    }
    let (old, new) = join(|| old.read(), || new.read());
    let [mut new, mut old] = [new?, old?];
    let mut unknowns = Vec::new();
    let mut rejected = Vec::new();
    if let Some([mut after, mut before]) = repositories {
        let failures = [("", &after), (" in --base", &before)].into_iter().flat_map(|(side, repository)| {
            repository.failures().map(move |(root, error)| {
                format!("{}{side} could not be rendered: {error:#}", root.display())
            })
        });
        unknowns.extend(failures.map(|reason| Unknown { reason, ..Unknown::default() }));
        let broken = after.failures().filter(|(root, _)| before.has_rendered(root));
        rejected.extend(broken.map(|(root, _)| Rejected {
            object: root.display().to_string(),
            message: "it could be rendered before this change, and no longer can".into(),
        }));
        // Or all that a failed root holds would seem to be deleted.
        let failed = after.failures().map(|(root, _)| root.to_owned()).collect_vec();
        old.feed.manifests.extend(before.take_manifests(&failed.iter().map(PathBuf::as_path).collect_vec()));
        new.feed.manifests.extend(after.take_manifests(&[]));
        new.notes.append(&mut after.notes);
        old.notes.append(&mut before.notes);
    }
    new.notes.extend(old.notes.iter().map(|note| format!("in --base: {note}")));
    Ok(Sides { feed: new.feed, base: has_base.then_some(old.feed), notes: new.notes, unknowns, rejected })
}

/// The revision that `base` names, unless it names files.
fn revision(base: &[PathBuf], paths: &[PathBuf]) -> Result<Option<Revision>> {
    let ([name], [path, ..]) = (base, paths) else { return Ok(None) };
    if name.exists() || name == Path::new("-") {
        return Ok(None);
    }
    let neither = || format!("--base {} is neither a path nor a git revision", name.display());
    ensure!(path != Path::new("-"), "{}: a revision needs the PATHs to be in its checkout", neither());
    Revision::check_out(&name.to_string_lossy(), path).with_context(neither).map(Some)
}

/// Takes the paths out of `args`, and reads them as a repository.
fn rendered(args: &mut feed::Args, top: Option<PathBuf>) -> Result<Repository> {
    let paths = std::mem::take(&mut args.paths);
    // Outside a checkout, the first path stands for the repository.
    let own = paths.first().map(|path| checkout_of(path).unwrap_or_else(|_| path.clone()));
    Repository::read(&top.or(own).filter(|top| top.exists()).unwrap_or_else(|| ".".into()), &paths)
}
