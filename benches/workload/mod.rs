//! The benchmarks' synthetic traffic: a few very busy flows and a long tail of quiet ones that
//! come and go, all following a daily wave.
//!
//! Every tick has its own random stream, so ticks can be drawn in any order and from any thread.

use std::f64::consts::TAU;

/// The length of a tick.
pub const TICK_SECONDS: u64 = 10;

const TICKS_PER_MINUTE: u64 = 60 / TICK_SECONDS;
/// A quiet flow is on or off for this many minutes at a time.
const SPELL_MINUTES: u64 = 20;

/// Which way a flow's messages go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// Into a topic.
    Put,
    /// From a topic to a group.
    Get,
}

/// What one flow did in one tick. Its NUMS series gets `(msgs, times)` and its SIZE series
/// `(bytes, times)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tick {
    /// Calls made.
    pub times: u64,
    /// Messages in those calls.
    pub msgs: u64,
    /// Bytes in those messages.
    pub bytes: u64,
}

/// One topic's producers, or one group's consumers of a topic.
#[derive(Clone, Debug)]
pub struct Flow {
    /// Its place among the flows, from 0.
    pub index: u64,
    /// Whether it puts or gets.
    pub direction: Direction,
    always_on: bool,
    calls_per_minute: f64,
    spell_offset: u64,
    wave_phase: f64,
    message_size: f64,
    batch: u64,
}

/// The flows that make up `series` series, two each. The puts come first.
pub fn flows(series: usize) -> Vec<Flow> {
    let count = series as u64 / 2;
    (0..count).map(|index| Flow::new(index, count)).collect()
}

impl Flow {
    fn new(index: u64, count: u64) -> Self {
        let mut stream = Stream::new(0, index, 0);
        let [offset, phase, batched, batch, size] = [(); 5].map(|()| stream.uniform());
        let rank = index * 7919 % count + 1;
        Self {
            index,
            direction: if index < 2 * count / 5 {
                Direction::Put
            } else {
                Direction::Get
            },
            always_on: rank <= count / 10,
            calls_per_minute: 3.0 * (count as f64 / 2.0 / rank as f64).powf(1.4),
            spell_offset: (SPELL_MINUTES as f64 * offset) as u64,
            wave_phase: 240.0 * phase,
            message_size: 128.0 * 64f64.powf(size),
            batch: if batched < 0.2 {
                2 + (31.0 * batch) as u64
            } else {
                1
            },
        }
    }

    /// The tick that starts at `second`, a multiple of [`TICK_SECONDS`]; `None` without calls.
    pub fn tick(&self, second: u64) -> Option<Tick> {
        let calls = self.expected_calls(second / 60)?;
        let mut stream = Stream::new(2, self.index, second);
        let times = stream.poisson(calls / TICKS_PER_MINUTE as f64);
        if times == 0 {
            return None;
        }
        let msgs = match self.batch {
            1 => times,
            batch => times + stream.poisson((times * (batch - 1)) as f64),
        };
        let noise = (msgs as f64).sqrt() * 0.3 * self.message_size * stream.normal();
        let bytes = msgs.max((msgs as f64 * self.message_size + noise).round() as u64);
        Some(Tick { times, msgs, bytes })
    }

    fn expected_calls(&self, minute: u64) -> Option<f64> {
        let spell = (minute + self.spell_offset) / SPELL_MINUTES;
        let on = self.always_on || Stream::new(1, self.index, spell).uniform() < 0.5;
        on.then(|| {
            let wave = (TAU * (minute as f64 + self.wave_phase) / 1440.0).sin();
            self.calls_per_minute * (1.0 + 0.6 * wave)
        })
    }
}

/// SplitMix64.
struct Stream(u64);

impl Stream {
    fn new(purpose: u64, flow: u64, time: u64) -> Self {
        Self(mix(mix(mix(42 + purpose) ^ flow) ^ time))
    }

    fn uniform(&mut self) -> f64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        ((mix(self.0) >> 11) as f64 + 0.5) / (1u64 << 53) as f64
    }

    fn normal(&mut self) -> f64 {
        let radius = (-2.0 * self.uniform().ln()).sqrt();
        radius * (TAU * self.uniform()).cos()
    }

    fn poisson(&mut self, mean: f64) -> u64 {
        if mean >= 30.0 {
            // The cast turns a negative draw into 0.
            return (mean + mean.sqrt() * self.normal()).round() as u64;
        }
        let limit = (-mean).exp();
        let (mut count, mut product) = (0, self.uniform());
        while product > limit {
            count += 1;
            product *= self.uniform();
        }
        count
    }
}

fn mix(mut z: u64) -> u64 {
    z = (z ^ z >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    z = (z ^ z >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    z ^ z >> 31
}
