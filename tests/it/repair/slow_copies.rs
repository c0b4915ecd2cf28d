//! Copies that `cp` makes of a store while it is written, whose pages are of different commits.

use brokerstats::ErrorKind;

use super::*;

/// The answers to a few questions, each of which can fail alone.
fn answers(reader: &Reader) -> Vec<Result<String>> {
    let query = Query::new().from(at(96)).to(at(LAST_HOUR + 1));
    let history = |stat, step| {
        let history = reader.history(stat, &query.clone().step(step))?;
        Ok(format!("{:?}", history.total))
    };
    let lifetime = reader.baselines(&Query::new());
    vec![
        history(PUTS, Step::Minute),
        history(PUTS, Step::Hour),
        history("TOPIC_PUT_SIZE", Step::Minute),
        history("BROKER_PUT_NUMS", Step::Hour),
        lifetime.map(|baselines| baselines.put.now.to_string()),
    ]
}

/// Copies `block` bytes at a time, with `commits` commits between blocks. The writer has made
/// `head_start` commits, or with none starts after the first block. Returns the right answers.
fn copy_slowly(scene: &Scene, head_start: u64, block: usize, commits: u64) -> Vec<String> {
    let mut writer = (head_start > 0).then(|| scene.open());
    if let Some((store, clock)) = &writer {
        commit_puts(store, clock, head_start);
    }
    let right = answers(&Reader::open(&scene.db).unwrap());
    let mut copy = Vec::new();
    while let Some(rest) = scene.bytes().get(copy.len()..).filter(|it| !it.is_empty()) {
        copy.extend(rest.iter().take(block));
        let (store, clock) = writer.get_or_insert_with(|| scene.open());
        commit_puts(store, clock, commits);
    }
    fs::write(&scene.copy, copy).unwrap();
    right.into_iter().map(Result::unwrap).collect()
}

fn assert_refusal(error: &brokerstats::Error) {
    let is_clear = error.kind() == ErrorKind::Damaged && error.to_string().contains("salvage");
    assert!(is_clear, "{error}");
}

#[test]
fn a_slow_copy_gives_the_right_answers_or_is_refused() {
    let (mut served, mut refused) = (0, 0);
    for head_start in [0, 1, 2, 5, 8] {
        let blocks = [10_240, 32_768, 65_536, 131_072, 1 << 30];
        for (block, commits) in blocks
            .into_iter()
            .flat_map(|it| [(it, 1), (it, 3), (it, 4)])
        {
            println!("{head_start} commits, then {commits} for each {block} bytes");
            let scene = Scene::new();
            let right = copy_slowly(&scene, head_start, block, commits);
            match Reader::open(&scene.copy) {
                Err(error) => assert_refusal(&error),
                Ok(reader) => {
                    for (answer, right) in answers(&reader).iter().zip(&right) {
                        match answer {
                            Ok(answer) => assert_eq!(answer, right),
                            Err(error) => assert_refusal(error),
                        }
                    }
                }
            }
            let clock = ManualClock::new(at(LAST_HOUR) + Duration::from_secs(900));
            match Store::builder(&scene.copy).clock(&clock).open() {
                Err(error) => {
                    assert_refusal(&error);
                    refused += 1;
                }
                Ok(store) => {
                    let answers: Result<Vec<_>> = answers(&store.reader()).into_iter().collect();
                    assert_eq!(answers.unwrap(), right);
                    served += 1;
                }
            }
        }
    }
    assert!(served > 0 && refused > 0, "{served} and {refused}");
}

/// A store, and for each page that a few more commits overwrite, that store with the later page.
fn with_one_later_page(is_closed: bool) -> (Vec<String>, Vec<Vec<u8>>) {
    let scene = Scene::new();
    let (store, clock) = scene.open();
    commit_puts(&store, &clock, 6);
    let (store, clock) = if is_closed {
        store.close(PATIENCE).unwrap();
        (None, clock)
    } else {
        (Some(store), clock)
    };
    let (right, early) = (answers(&Reader::open(&scene.db).unwrap()), scene.bytes());
    let store = store.unwrap_or_else(|| Store::builder(&scene.db).clock(&clock).open().unwrap());
    let mut copies = Vec::new();
    for _ in 0..6 {
        commit_puts(&store, &clock, 1);
        let late = scene.bytes();
        let pages = early.chunks(4_096).zip(late.chunks(4_096)).enumerate();
        for (number, (_, page)) in pages.skip(1).filter(|(_, (old, new))| old != new) {
            let mut copy = early.clone();
            copy[number * 4_096..][..4_096].copy_from_slice(page);
            copies.push(copy);
        }
    }
    (right.into_iter().map(Result::unwrap).collect(), copies)
}

#[test]
fn no_page_of_a_later_commit_is_read_copied_or_salvaged_as_if_it_belonged() {
    let scene = Scene::new();
    let mut refused = 0;
    for (right, copies) in [false, true].map(with_one_later_page) {
        for copy in copies {
            fs::write(&scene.db, copy).unwrap();
            let is_right = |db| {
                let answers = Reader::open(db).map(|reader| answers(&reader));
                let mut answers = answers.iter().flatten().zip(&right);
                answers.all(|(answer, right)| answer.as_ref().map_or(true, |it| it == right))
            };
            assert!(is_right(&scene.db));
            if figures(&scene.db).is_ok() {
                continue;
            }
            refused += 1;
            assert_refusal(&scene.try_open().err().unwrap());
            assert_refusal(&scene.job().overwrite(true).backup(&scene.copy).unwrap_err());
            let job = scene.job().overwrite(true).fallback_zone("Asia/Shanghai");
            if let Ok(salvaged) = job.salvage(&scene.copy) {
                assert!(is_right(&scene.copy) || !salvaged.lost.is_empty());
            }
        }
    }
    assert_ne!(refused, 0);
}
