use proptest::collection::{btree_map, vec};
use proptest::prelude::*;

use super::super::tests::{points, seeded, value};
use super::{Malformed, Point, decode, encode, tables};

type Points = Vec<(u8, Point)>;

fn write(points: &[(u8, Point)]) -> Vec<u8> {
    let mut bytes = vec![9];
    encode(points, &mut bytes);
    assert_eq!(bytes.remove(0), 9, "encoding appends");
    bytes
}

fn read(bytes: &[u8]) -> Result<Points, Malformed> {
    let mut points = Vec::new();
    decode(bytes, |slot, point| points.push((slot, point)))?;
    Ok(points)
}

fn hex(text: &str) -> Vec<u8> {
    let byte = |at| u8::from_str_radix(&text[at..at + 2], 16).unwrap();
    (0..text.len()).step_by(2).map(byte).collect()
}

/// `(sum, times)` for each slot below `len`, given the slot and a scrambled number below 100.
fn shape(len: u8, point: impl Fn(u64, u64) -> (u64, u64)) -> Points {
    let noise = |slot: u64| ((slot + 3).pow(3).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) % 100;
    points((0..len).map(|slot| (slot, point(slot.into(), noise(slot.into())))))
}

/// Between them, these use every model, every escape and every way to give the slots.
fn goldens() -> Vec<(Points, &'static str)> {
    let spike = |slot, high| if slot % 7 == 3 { high } else { 0 };
    vec![
        (shape(60, |_, _| (6000, 6)), "0795e73caf"),
        (
            shape(60, |_, r| (r / 25, r / 25)),
            "9011c67b327688990fd968666b351144ae48bf",
        ),
        (
            shape(12, |_, r| ((r / 20) * 512, r / 20)),
            "036cf224f8acd59297",
        ),
        (
            shape(12, |_, r| ((900 + r) * 700 + r * r % 999, 900 + r)),
            "0f815d247121e13577103e97d1b698f17cf2384bba7fa8f24417f51fc4b298c582",
        ),
        (
            shape(12, |i, r| (5_000_000 + i * 900 + r, 70_000 + i * 99)),
            "05ed289fb15cd975cb9470ad9f8f2d3b29537b508606868f1187b91368631d50c03f945461562a6b",
        ),
        (
            shape(24, |_, r| (if r < 20 { 0 } else { 40 + r }, 0)),
            "01eeba7007ebd7ee01004780000101bfed0f8de79e4974a12278f784",
        ),
        (
            shape(24, |i, _| (77 + spike(i, 1 << 40), 6)),
            "2b94d15563f9a11deda6000d2bfc29b6248400ac43fc2910386e0036b1",
        ),
        (
            shape(16, |i, r| (1 << if i == 5 { 45 } else { r / 8 }, 1)),
            "07929f43184781174f3618a961bead4bb9cdfc2400a9b1a00010444feb0070140211",
        ),
        (
            shape(16, |i, r| (90_000 + r + spike(i, 9000), 1)),
            "02df431e3372d16c9f318fb3fe78fcc90d6005a680bb742fa8",
        ),
        (
            shape(24, |i, r| (i * 40 + r / 9 + i / 9 * 9000, 1)),
            "03ba8c727dcfc5cdaf331117a8d089c8b44390c40ae6343acc7ca81c2044d1cee8",
        ),
        (
            shape(16, |i, r| {
                (
                    (r + 1) * 4000 + r * r % 50 + spike(i, 900) - spike(i + 1, 900),
                    r + 1,
                )
            }),
            "1d0670037f0fe1bd5defaca4cea57184205d0d74910cdac8f90a4145d2fd19b573aea850ee47c0c5",
        ),
        (
            shape(64, |i, _| if i % 3 == 0 { (100, 100) } else { (0, 0) }),
            "1576da92492493fe49492492",
        ),
        (
            points([(7, (1, 50)), (63, (u64::MAX, u64::MAX))]),
            "01486e76524927438c80f68afffcff7fffffff87",
        ),
    ]
}

/// A chunk around a line through the origin, so that every model gets its turn.
fn plausible() -> impl Strategy<Value = Points> {
    let line = (value(), value(), 0..64u32, 0..64u32, any::<bool>());
    let slots = vec((any::<u64>(), any::<u64>(), 0..16u8), 1..=64);
    (line, slots, 0..16u8).prop_map(|((base, ratio, wobble, noise, walk), slots, idle)| {
        let mut level = base;
        points((0..).zip(slots).map(|(slot, (a, b, luck))| {
            let times = level.wrapping_add(a >> wobble >> 1);
            level = if walk { times } else { base };
            let noise = if luck == 15 { noise / 2 } else { noise };
            let sum = times.wrapping_mul(ratio).wrapping_add(b >> noise >> 1);
            (slot, if luck < idle { (0, 0) } else { (sum, times) })
        }))
    })
}

fn chunk() -> impl Strategy<Value = Points> {
    let wild = btree_map(0..64u8, (value(), value()), 1..=64).prop_map(points);
    prop_oneof![1 => wild, 4 => plausible()].prop_filter("not idle", |points| !points.is_empty())
}

#[test]
fn stored_chunks_keep_their_meaning() {
    for (points, golden) in goldens() {
        assert_eq!(read(&hex(golden)), Ok(points), "{golden}");
    }
}

#[test]
fn chunks_round_trip_and_are_no_longer_than_they_were() {
    for (points, golden) in goldens() {
        let bytes = write(&points);
        assert!(bytes.len() <= hex(golden).len(), "{golden}");
        assert_eq!(read(&bytes), Ok(points));
    }
}

#[test]
fn the_probability_tables_never_change() {
    use tables::{ANY_LENGTH, BELL, EDGE_COUNT, HEAVY_LENGTH, POISSON, SUM_KIND, TIMES_KIND};
    let listed = [
        &EDGE_COUNT,
        &TIMES_KIND,
        &SUM_KIND,
        &ANY_LENGTH,
        &HEAVY_LENGTH,
    ];
    let mut checksum = crc32fast::Hasher::new();
    for table in listed.into_iter().chain(&POISSON).chain(&BELL) {
        checksum.update(&table.owners);
    }
    assert_eq!(checksum.finalize(), 0x3441_7b0b);
}

#[test]
fn a_chunk_with_bytes_missing_or_to_spare_is_malformed() {
    assert_eq!(read(&[]), Err(Malformed));
    for (_, golden) in goldens() {
        let bytes = hex(golden);
        assert_eq!(read(&bytes[..bytes.len() - 1]), Err(Malformed), "{golden}");
        assert_eq!(
            read(&[&[0], &bytes[..]].concat()),
            Err(Malformed),
            "{golden}"
        );
        assert_eq!(
            read(&[&bytes[..], &[0]].concat()),
            Err(Malformed),
            "{golden}"
        );
    }
}

#[test]
fn every_single_run_of_slots_round_trips() {
    for start in 0..64 {
        for end in start..64 {
            for calls in [1, 1000] {
                let run = points((start..=end).map(|slot| (slot, (calls, calls))));
                assert_eq!(read(&write(&run)), Ok(run));
            }
        }
    }
}

fn yields_valid_points_or_an_error(bytes: &[u8]) -> bool {
    read(bytes).map_or(true, |points| {
        !points.is_empty()
            && points.is_sorted_by(|a, b| a.0 < b.0)
            && points.iter().all(|(slot, p)| *slot < 64 && !p.is_idle())
    })
}

proptest! {
    #![proptest_config(seeded(2000))]

    #[test]
    fn any_points_round_trip(points in chunk()) {
        prop_assert_eq!(read(&write(&points)), Ok(points));
    }

    #[test]
    fn any_bytes_yield_valid_points_or_an_error(bytes in vec(any::<u8>(), 0..200)) {
        prop_assert!(yields_valid_points_or_an_error(&bytes));
    }

    #[test]
    fn a_damaged_chunk_yields_valid_points_or_an_error(points in chunk(), at: usize, flip in 1..=255u8) {
        let mut bytes = write(&points);
        let at = at % bytes.len();
        bytes[at] ^= flip;
        prop_assert!(yields_valid_points_or_an_error(&bytes));
    }
}
