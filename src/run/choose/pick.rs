//! Picks one step's kernel and tiling from what the kernels offer. It knows no GPU, so tests script one.

use crate::{
    Result,
    device::ChosenBy,
    kernel::cost::{Offer, rivals},
    measure::{
        Timer,
        contest::{self, Entrants},
    },
    shader::Params,
};

/// Where tilings are compiled and run.
pub trait Bench: Entrants {
    /// Returns each tiling's number as an entrant, or `None` if it does not fit the device.
    async fn compile(&mut self, kernel: usize, all: &[&Params]) -> Result<Vec<Option<usize>>>;

    /// How many it compiles in the time of one.
    fn compiles_at_once(&self) -> usize;

    /// Whether the compiler says that it spills.
    fn spills(&mut self, entrant: usize) -> bool;

    /// Brings the device's clock up, as far as that can be done by `until_ms`.
    async fn warm_up(&mut self, until_ms: f64) -> Result<()>;

    fn now_ms(&self) -> f64;
}

/// What there is for timing rivals.
pub struct Stopwatch<'a> {
    pub timer: &'a mut Timer,
    /// How long it may take, beside compiling the favourite, which the row would have to do anyway.
    pub spare_ms: f64,
    /// How long one run of the step is expected to take.
    pub run_ms: f64,
    /// How long compiling is expected to take, if the favourite has been compiled already and so cannot tell.
    pub compile_ms: f64,
}

#[derive(Debug, PartialEq)]
pub struct Picked {
    pub kernel: usize,
    pub params: Params,
    pub by: ChosenBy,
    /// The time that went into rivals.
    pub spent_ms: f64,
}

/// `offers` has those of each kernel that could run the step, with the best kernel and the best offer first. Without a
/// `stopwatch`, or time enough for a rival, this gives the model's choice.
pub async fn pick(
    bench: &mut impl Bench,
    offers: &[Vec<Offer>],
    stopwatch: Option<Stopwatch<'_>>,
) -> Result<Option<Picked>> {
    let start_ms = bench.now_ms();
    let Some(Favourite { kernel, place, entrant, spills }) = favourite(bench, offers).await? else { return Ok(None) };
    let (first, ready_ms) = (&offers[kernel][place], bench.now_ms());
    let picked = |offer: &Offer, by, now_ms: f64| {
        Ok(Some(Picked { kernel, params: offer.params.clone(), by, spent_ms: now_ms - ready_ms }))
    };
    let Some(Stopwatch { timer, spare_ms, run_ms, compile_ms }) = stopwatch else {
        return picked(first, ChosenBy::Model, ready_ms);
    };

    let (each_ms, until_ms) = (contest::SAMPLES * contest::sample_ms(run_ms, timer), ready_ms + spare_ms);
    let contest_ms = |rivals: usize| (1 + rivals) as f64 * each_ms;
    let (mut waiting, mut entered) = (&rivals(first, &offers[kernel][place + 1..])[..], Vec::new());
    // At first this includes asking the compiler, and so errs on the long side.
    let mut compile_ms = compile_ms.max(ready_ms - start_ms);
    loop {
        let before_ms = bench.now_ms();
        let fits = |count: &usize| before_ms + compile_ms + contest_ms(entered.len() + count) <= until_ms;
        let Some(count) = (1..=waiting.len().min(bench.compiles_at_once())).rfind(fits) else { break };
        let (batch, rest) = waiting.split_at(count);
        let numbers = bench.compile(kernel, &batch.iter().map(|it| &it.params).collect::<Vec<_>>()).await?;
        entered.extend(numbers.into_iter().zip(batch).filter_map(|(number, &rival)| Some((number?, rival))));
        (waiting, compile_ms) = (rest, bench.now_ms() - before_ms);
    }
    if entered.is_empty() {
        return picked(first, ChosenBy::Model, bench.now_ms());
    }
    bench.warm_up(until_ms - contest_ms(entered.len())).await?;
    let numbers: Vec<_> = entered.iter().map(|&(entrant, _)| entrant).collect();
    let winners = contest::winners(bench, entrant, &numbers, timer).await?;
    // Asking the compiler takes as long as compiling, so only the winners are asked about.
    let winner = winners.into_iter().find(|&winner| spills || !bench.spills(winner));
    let winner = entered.into_iter().find(|it| Some(it.0) == winner).map_or(first, |it| it.1);
    picked(winner, ChosenBy::Timing, bench.now_ms())
}

/// The first offer that does not spill, or the very first if all do.
struct Favourite {
    kernel: usize,
    /// Its place among that kernel's offers.
    place: usize,
    entrant: usize,
    spills: bool,
}

async fn favourite(bench: &mut impl Bench, offers: &[Vec<Offer>]) -> Result<Option<Favourite>> {
    let last_tiled = offers.iter().rposition(|offers| offers.iter().any(|offer| offer.price.is_some()));
    let mut first = None;
    for (kernel, offers) in offers.iter().enumerate() {
        // The simple kernels at the end of the list would be far slower than any spill makes a tiled one.
        if first.is_some() && Some(kernel) > last_tiled {
            break;
        }
        let mut too_many = None;
        for (place, offer) in offers.iter().enumerate() {
            let registers = offer.price.map(|price| price.registers);
            if too_many.is_some() && registers >= too_many {
                continue;
            }
            let [Some(entrant)] = bench.compile(kernel, &[&offer.params]).await?[..] else { continue };
            let found = Favourite { kernel, place, entrant, spills: bench.spills(entrant) };
            if !found.spills {
                return Ok(Some(found));
            }
            (first, too_many) = (first.or(Some(found)), registers);
        }
    }
    Ok(first)
}
