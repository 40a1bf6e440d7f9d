//! What only the journal on disk promises.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use rand::Rng;
use reckon_journal::{Disk, Error, Journal, Log, Record, Seq};

use crate::support::{Author, SMALL, everything, files, read_snapshot, restore, snapshot, state_at};

type Files = BTreeMap<PathBuf, Vec<u8>>;

/// The files of a trimmed journal whose process was killed: every kind of file is among them.
pub fn crashed(author: &mut Author) -> (Files, Seq) {
    let folder = tempfile::tempdir().unwrap();
    let disk = Disk::open_tuned(&folder, SMALL).unwrap();
    let base = author.write(&disk, 30);
    snapshot(&disk, base);
    snapshot(&disk, author.write(&disk, 60));
    disk.trim(base).unwrap();
    disk.close().unwrap();
    author.write(&disk, 10);
    (files(folder.path()), base)
}

pub fn segments(files: &Files) -> Vec<PathBuf> {
    files.keys().filter(|path| path.extension().is_some_and(|it| it == "segment")).cloned().collect()
}

/// Flips a bit or cuts the file short, and says which.
pub fn damage(files: &mut Files, author: &mut Author) -> (PathBuf, String) {
    let random = &mut author.random;
    let chosen = random.random_range(0..files.len());
    let (path, bytes) = files.iter_mut().nth(chosen).unwrap();
    let position = random.random_range(0..bytes.len());
    if random.random() {
        bytes[position] ^= 1 << random.random_range(0..8);
        (path.clone(), format!("{} flipped at {position}", path.display()))
    } else {
        bytes.truncate(position);
        (path.clone(), format!("{} cut at {position}", path.display()))
    }
}

#[test]
fn a_commit_of_any_size_can_come_a_record_at_a_time_and_is_still_all_or_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let mut author = Author::new(9);
    let disk = Disk::open_tuned(&folder, SMALL).unwrap();
    for records in [3, 3000, 1] {
        disk.append_from(&mut author.commit_of(records).into_iter()).unwrap();
        assert_eq!(everything(&disk).unwrap(), author.after(Seq::ZERO));
    }
    let stored = author.after(Seq::ZERO).to_vec();
    assert!(disk.usage().segment_bytes > 0, "one commit was larger than a segment");

    let mut endless =
        author.commit_of(3000).into_iter().map(|record| Record { ends_transaction: false, ..record });
    let unfinished = disk.append_from(&mut endless);
    assert!(unfinished.unwrap_err().to_string().contains("does not end a transaction"));
    drop(disk);
    assert_eq!(everything(&Disk::open_tuned(&folder, SMALL).unwrap()).unwrap(), stored);
}

#[test]
fn brief_runs_share_a_segment_and_leave_no_database() {
    let folder = tempfile::tempdir().unwrap();
    let mut author = Author::new(1);
    for _ in 0..20 {
        let disk = Disk::open(&folder).unwrap();
        author.write(&disk, 1);
        disk.close().unwrap();
    }
    let names: Vec<PathBuf> = files(folder.path()).into_keys().collect();
    assert_eq!(names, ["00000000000000000001.segment", "mark"].map(PathBuf::from));
    assert!(everything(&Disk::read_only(&folder).unwrap()).unwrap() == author.written);
}

#[test]
fn the_chain_does_not_depend_on_batching() {
    let mut author = Author::new(2);
    let commits: Vec<_> = (0..10).map(|_| author.commit()).collect();
    let [apart, together] = [commits, vec![author.written]].map(|commits| {
        let folder = tempfile::tempdir().unwrap();
        let disk = Disk::open(&folder).unwrap();
        commits.iter().for_each(|commit| disk.append(commit).unwrap());
        disk.close().unwrap();
        files(folder.path())
    });
    assert!(apart == together);
}

#[test]
fn sled_never_spills_into_files_that_it_does_not_sync() {
    let folder = tempfile::tempdir().unwrap();
    let mut author = Author::new(3);
    let disk = Disk::open(&folder).unwrap();
    for length in [10, 1 << 20, 5000, 300_000, 4096] {
        let mut noise = vec![0; length];
        author.random.fill(&mut noise[..]);
        disk.append(&[Record { payload: noise.into(), ..author.commit_of(1).remove(0) }]).unwrap();
    }
    assert!(disk.usage().tail_bytes > 1 << 20);
    assert!(files(&folder.path().join("tail/blobs")).is_empty());
}

#[test]
fn reading_writes_nothing() {
    let mut author = Author::new(4);
    let (before, base) = crashed(&mut author);
    let folder = restore(&before);
    let disk = Disk::read_only(&folder).unwrap();
    assert!(everything(&disk).unwrap() == author.after(base));
    assert!(disk.append(&author.commit()).is_err());
    disk.close().unwrap();
    assert!(files(folder.path()) == before);

    let absent = folder.path().join("absent");
    assert_eq!(Disk::read_only(&absent).unwrap().extent().head, Seq::ZERO);
    assert!(!absent.exists());
}

#[test]
fn damage_gives_everything_or_names_the_file() {
    let mut author = Author::new(5);
    let (whole, base) = crashed(&mut author);
    for _ in 0..200 {
        let mut damaged = whole.clone();
        let (path, what) = damage(&mut damaged, &mut author);
        let folder = restore(&damaged);
        let name = path.iter().next().unwrap().to_str().unwrap();
        let names_it = |error: String| assert!(error.contains(name), "{what}: {error}");
        let disk = match Disk::open_tuned(&folder, SMALL) {
            Ok(disk) => disk,
            Err(error) => {
                names_it(error.to_string());
                assert!(files(folder.path()) == damaged, "{what}: the evidence was changed");
                continue;
            }
        };
        match everything(&disk) {
            Ok(records) => assert!(records == author.after(base), "{what}"),
            Err(error) => names_it(error.to_string()),
        }
        for at in disk.snapshots().unwrap() {
            read_snapshot(&disk, at).map_or_else(names_it, |content| assert_eq!(content, state_at(at)));
        }
        // sled's files have slack that nothing reads.
        if name != "tail" {
            names_it(disk.verify().first().map(Error::to_string).unwrap_or_default());
        }
    }
}

#[test]
fn a_missing_file_is_noticed() {
    let (whole, base) = crashed(&mut Author::new(6));
    let needed = [format!("{:020}.snapshot", base.0), "mark".into(), "tail/db".into()].map(PathBuf::from);
    for path in segments(&whole).into_iter().chain(needed) {
        let mut damaged = whole.clone();
        damaged.remove(&path).unwrap();
        let error = Disk::open(restore(&damaged)).err().expect("the journal is not whole");
        assert!(error.to_string().contains("missing"), "{}: {error}", path.display());
    }
}

#[test]
fn a_newer_format_is_refused_by_name() {
    let (mut files, _) = crashed(&mut Author::new(7));
    let (content, checksum) = files.get_mut(Path::new("mark")).unwrap().split_at_mut(248);
    content[0] = 3;
    checksum.copy_from_slice(&blake3::hash(content).as_bytes()[..8]);
    let error = Disk::open(restore(&files)).err().unwrap().to_string();
    assert!(error.ends_with("mark is in format 3, and this release reads formats up to 2"), "{error}");
}

#[test]
fn after_a_failed_write_nothing_more_is_taken() {
    let folder = tempfile::tempdir().unwrap();
    let mut author = Author::new(8);
    let disk = Disk::open_tuned(&folder, SMALL).unwrap();
    let head = author.write(&disk, 2);
    let obstacle = folder.path().join("00000000000000000001.segment");
    std::fs::create_dir(&obstacle).unwrap();
    assert!(matches!(disk.append(&author.commit_of(400)), Err(Error::Io { .. })));
    std::fs::remove_dir(obstacle).unwrap();
    assert!(disk.append(&author.commit()).is_err());
    assert_eq!(disk.extent().head, head);
    assert_eq!(Disk::open(&folder).unwrap().extent().head, head);
}
