//! Reads a repository as it is: renders its kustomize roots and its charts, and follows Flux's paths.
//!
//! Rendering is left to the user's own `kustomize` or `kubectl`, and `helm`.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{fs, mem};

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use reckon_actors::model::{Json, Kind};
use serde::Deserialize;
use serde_json::Value;
use walkdir::WalkDir;

use super::{Manifest, read_all};

const KUSTOMIZATIONS: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];
const CHART: &str = "Chart.yaml";
const FLUX_KUSTOMIZATION: Kind<'static> = Kind::new("kustomize.toolkit.fluxcd.io", "Kustomization");

/// A checkout, or a folder that stands for one. Flux's paths are relative to it.
pub struct Repository {
    top: PathBuf,
    /// What has been read, by its path from the top and the namespace that Flux puts it in.
    roots: BTreeMap<(PathBuf, Option<String>), Result<Vec<Manifest>>>,
    pub notes: Vec<String>,
}

/// The `spec` of a Flux Kustomization.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct FluxSpec {
    path: PathBuf,
    target_namespace: Option<String>,
}

impl Repository {
    /// Reads all that is under `paths`, which lie within `top`, and all that Flux is led to from there.
    pub fn read(top: &Path, paths: &[PathBuf]) -> Result<Self> {
        let mut repository = Self { top: top.canonicalize()?, roots: BTreeMap::new(), notes: Vec::new() };
        let mut pending = Vec::new();
        for path in paths {
            let path = path.canonicalize().with_context(|| format!("cannot read {}", path.display()))?;
            pending.extend(roots_under(&path)?.into_iter().map(|root| (root, None)));
        }
        let mut placed = BTreeSet::new();
        let mut unplaced = BTreeSet::new();
        while let Some((root, namespace)) = pending.pop() {
            let name = (repository.relative(&root), namespace);
            if repository.roots.contains_key(&name) {
                continue;
            }
            let manifests = repository.render(&root, name.1.as_deref());
            for (origin, FluxSpec { path, target_namespace }) in
                manifests.iter().flatten().filter_map(flux_spec)
            {
                match repository.flux_roots(&path) {
                    Ok(roots) => {
                        let followed = if target_namespace.is_some() { &mut placed } else { &mut unplaced };
                        followed.extend(roots.iter().map(|root| repository.relative(root)));
                        pending.extend(roots.into_iter().map(|root| (root, target_namespace.clone())));
                    }
                    Err(error) => {
                        let failure = error.context(format!("the Flux Kustomization at {origin} names it"));
                        repository.roots.insert((path, target_namespace), Err(failure));
                    }
                }
            }
            repository.roots.insert(name, manifests);
        }
        // What Flux puts into a namespace is not applied as it stands, too.
        placed.difference(&unplaced).for_each(|path| drop(repository.roots.remove(&(path.clone(), None))));
        Ok(repository)
    }

    /// Each root that could not be rendered, with the reason.
    pub fn failures(&self) -> impl Iterator<Item = (&Path, &anyhow::Error)> {
        self.roots
            .iter()
            .filter_map(|((path, _), manifests)| Some((path.as_path(), manifests.as_ref().err()?)))
    }

    pub fn has_rendered(&self, root: &Path) -> bool {
        self.roots.iter().any(|((path, _), manifests)| path == root && manifests.is_ok())
    }

    /// The manifests of all roots but those in `except`.
    pub fn take_manifests(&mut self, except: &[&Path]) -> Vec<Manifest> {
        let roots = mem::take(&mut self.roots).into_iter();
        let wanted = roots.filter(|((path, _), _)| !except.iter().any(|failed| path == failed));
        wanted.flat_map(|(_, manifests)| manifests.unwrap_or_default()).collect()
    }

    fn relative(&self, path: &Path) -> PathBuf {
        Path::new(".").join(path.strip_prefix(&self.top).unwrap_or(path)).components().collect()
    }

    fn flux_roots(&self, path: &Path) -> Result<Vec<PathBuf>> {
        let folder = self.top.join(path.strip_prefix("/").unwrap_or(path)).canonicalize();
        let folder =
            folder.ok().filter(|it| it.starts_with(&self.top)).context("it is not in this repository")?;
        if marker(&folder).is_some() { Ok(vec![folder]) } else { roots_under(&folder) }
    }

    /// `root` is a kustomization's folder, a chart's, or a plain file.
    fn render(&mut self, root: &Path, namespace: Option<&str>) -> Result<Vec<Manifest>> {
        let marker = marker(root);
        let mut rendered = tempfile::NamedTempFile::new()?;
        match &marker {
            Some(marker) if marker.ends_with(CHART) => rendered.write_all(&helm(root)?)?,
            Some(_) => rendered.write_all(&kustomize(root)?)?,
            None => {}
        }
        let mut manifests = match &marker {
            Some(_) => read_all(&[rendered.path()], &mut |_| {})?.manifests,
            None => super::batch::read_found(root, &mut self.notes)?,
        };
        let here = std::env::current_dir()?.canonicalize()?;
        let shown =
            |path: &str| path.strip_prefix(&format!("{}/", here.display())).unwrap_or(path).to_owned();
        for manifest in &mut manifests {
            manifest.origin =
                shown(&marker.as_ref().map_or(manifest.origin.clone(), |it| it.display().to_string()));
            if let Some(namespace) = namespace {
                let mut object = manifest.json.to_value();
                if let Some(Value::Object(metadata)) = object.get_mut("metadata") {
                    metadata.insert("namespace".into(), namespace.into());
                }
                manifest.json = Json::of(&object);
            }
        }
        Ok(manifests)
    }
}

fn flux_spec(manifest: &Manifest) -> Option<(&str, FluxSpec)> {
    let spec = (manifest.kind()? == FLUX_KUSTOMIZATION).then(|| manifest.json.to_value())?;
    Some((&manifest.origin, FluxSpec::deserialize(&spec["spec"]).ok()?))
}

/// The file that makes `folder` a kustomization or a chart.
fn marker(folder: &Path) -> Option<PathBuf> {
    KUSTOMIZATIONS.iter().chain([&CHART]).map(|name| folder.join(name)).find(|file| file.is_file())
}

/// The kustomizations and charts that no other uses, and the files that belong to none.
fn roots_under(path: &Path) -> Result<Vec<PathBuf>> {
    let mut folders: Vec<PathBuf> = Vec::new();
    let mut files = Vec::new();
    let mut used = BTreeSet::new();
    let walk = WalkDir::new(path).sort_by_file_name().into_iter();
    let mut walk =
        walk.filter_entry(|it| it.depth() == 0 || !it.file_name().as_encoded_bytes().starts_with(b"."));
    while let Some(entry) = walk.next().transpose()? {
        let path = entry.into_path();
        match marker(&path) {
            Some(marker) if marker.ends_with(CHART) => walk.skip_current_dir(),
            Some(marker) => used.extend(parts_of(&path, &marker)),
            None => {
                files.extend(path.is_file().then_some(path));
                continue;
            }
        }
        folders.push(path);
    }
    let owners: BTreeSet<&Path> = folders.iter().map(PathBuf::as_path).collect();
    files.retain(|file| !file.ancestors().any(|folder| owners.contains(folder)));
    Ok(folders.into_iter().chain(files).filter(|root| !used.contains(root)).collect())
}

/// The files and folders that a kustomization names; itself too, if it is only a component.
fn parts_of(folder: &Path, kustomization: &Path) -> Vec<PathBuf> {
    fn texts<'a>(value: &'a Value, found: &mut Vec<&'a str>) {
        match value {
            Value::String(text) => found.push(text.rsplit('=').next().unwrap_or(text)),
            Value::Array(items) => items.iter().for_each(|item| texts(item, found)),
            Value::Object(members) => members.values().for_each(|member| texts(member, found)),
            _ => {}
        }
    }
    // One that cannot be read is a root, and fails with kustomize's own message.
    let text = fs::read_to_string(kustomization).unwrap_or_default();
    let content: Value = serde_saphyr::from_str(&text).unwrap_or_default();
    let mut named = Vec::new();
    for field in
        ["resources", "bases", "components", "crds", "patches", "patchesStrategicMerge", "configMapGenerator"]
    {
        texts(&content[field], &mut named);
    }
    let parts =
        named.into_iter().filter_map(|name| folder.join(name).canonicalize().ok()).filter(|it| it != folder);
    parts.chain((content["kind"] == "Component").then(|| folder.to_owned())).collect()
}

fn kustomize(root: &Path) -> Result<Vec<u8>> {
    match run(Command::new("kustomize").arg("build").arg(root)) {
        Err(error) if error.is::<io::Error>() => run(Command::new("kubectl").arg("kustomize").arg(root)),
        rendered => rendered,
    }
}

fn helm(chart: &Path) -> Result<Vec<u8>> {
    let description: Value = serde_saphyr::from_str(&fs::read_to_string(chart.join(CHART))?)?;
    if description["type"] == "library" {
        return Ok(Vec::new());
    }
    let Some(name) = description["name"].as_str() else { bail!("its {CHART} has no name") };
    run(Command::new("helm").args(["template", "--include-crds", "--skip-tests", "--", name]).arg(chart))
}

/// What a program prints, or else what it says of its failure.
pub(crate) fn run(command: &mut Command) -> Result<Vec<u8>> {
    let program = command.get_program().display().to_string();
    let output = command.stdin(Stdio::null()).output().with_context(|| format!("cannot run {program}"))?;
    let said = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{program} failed: {}", said.split_whitespace().join(" "));
    Ok(output.stdout)
}
