//! The rules of choosing against a scripted device, and their way into rows on a real driver.

use pollster::block_on;
use rig::Rig;

use super::*;
use crate::{
    DeviceKind, Status,
    device::DeviceTime,
    kernel::cost::{Offer, Price},
    measure::Timer,
    run::{execute, place::Placed, tests::best},
};

/// The time of one run of a tiling, given the moment, and how many samples of that tiling came before.
type Script = fn(usize, f64, usize) -> f64;

/// A device on which compiling takes a fifth of a second. Its tilings are known by their parameter `n`.
struct Scripted {
    time: Script,
    spilling: &'static [usize],
    compiled: Vec<usize>,
    /// The tiling of each sample.
    sampled: Vec<usize>,
    at_once: usize,
    now_ms: f64,
}

impl Entrants for Scripted {
    async fn run(&mut self, entrant: usize, repeats: u32) -> Result<Timing> {
        let before = self.sampled.iter().filter(|&&it| it == entrant).count();
        let ms = (self.time)(entrant, self.now_ms, before) * f64::from(repeats);
        self.sampled.extend((repeats > 1).then_some(entrant));
        self.now_ms += ms;
        Ok(Timing { device: DeviceTime::Read { ms, step_ms: 1e-6 }, wall_ms: ms + 0.05 })
    }
}

impl Bench for Scripted {
    async fn compile(&mut self, _: usize, all: &[&Params]) -> Result<Vec<Option<usize>>> {
        self.now_ms += 200.0;
        self.compiled.extend(all.iter().map(|params| params["n"] as usize));
        Ok(all.iter().map(|params| Some(params["n"] as usize)).collect())
    }

    fn compiles_at_once(&self) -> usize {
        self.at_once
    }

    fn spills(&mut self, entrant: usize) -> bool {
        self.spilling.contains(&entrant)
    }

    async fn warm_up(&mut self, _: f64) -> Result<()> {
        Ok(())
    }

    fn now_ms(&self) -> f64 {
        self.now_ms
    }
}

/// Tilings 0 to 2 are of one kernel and close in price, and 3 costs ten times as much. Each takes fewer registers than
/// the one before. 4 is of a second tiled kernel, and 5 of an untiled one.
fn picked_on(
    at_once: usize,
    time: Script,
    spilling: &'static [usize],
    spare_ms: Option<f64>,
) -> (u32, ChosenBy, Scripted) {
    let offer = |n: u32, us: Option<f64>| Offer {
        params: Params::from([("n".to_owned(), n)]),
        price: us.map(|us| Price { us, registers: 200 - n }),
    };
    let first = (0..).zip([100.0, 103.0, 106.0, 1000.0]).map(|(n, us)| offer(n, Some(us))).collect();
    let offers = [first, vec![offer(4, Some(2000.0))], vec![offer(5, None)]];
    let mut bench = Scripted { time, spilling, compiled: Vec::new(), sampled: Vec::new(), at_once, now_ms: 0.0 };
    let mut timer = Timer::Device;
    let stopwatch = spare_ms.map(|spare_ms| Stopwatch { timer: &mut timer, spare_ms, run_ms: 1.0, compile_ms: 0.0 });
    let Picked { params, by, .. } = block_on(pick(&mut bench, &offers, stopwatch)).unwrap().unwrap();
    (params["n"], by, bench)
}

fn picked(time: Script, spilling: &'static [usize], spare_ms: Option<f64>) -> (u32, ChosenBy, Scripted) {
    picked_on(1, time, spilling, spare_ms)
}

fn winner(time: Script) -> u32 {
    let (winner, by, _) = picked(time, &[], Some(f64::INFINITY));
    assert_eq!(by, ChosenBy::Timing);
    winner
}

#[test]
fn a_rival_replaces_the_models_choice_only_if_it_wins_by_five_percent_twice() {
    assert_eq!(winner(|n, _, _| [1.0, 0.94, 0.9][n]), 2);
    assert_eq!(winner(|n, _, _| [1.0, 0.94, 1.2][n]), 1);
    assert_eq!(winner(|n, _, _| [1.0, 0.96, 0.955][n]), 0);
    assert_eq!(winner(|n, _, before| if n == 1 && before < 2 { 0.5 } else { 1.0 }), 0, "it won the first heat alone");
    assert_eq!(winner(|n, _, before| if n == 1 && before >= 2 { 0.5 } else { 1.0 }), 0, "it lost the first heat");
}

#[test]
fn a_clock_that_rises_favours_no_rival() {
    // Each sample is about a twentieth faster than the one before.
    assert_eq!(winner(|_, now_ms, _| (-(now_ms - 600.0) / 80.0).exp()), 0);
}

#[test]
fn what_the_model_can_tell_apart_is_not_even_compiled() {
    assert_eq!(picked(|_, _, _| 1.0, &[], Some(f64::INFINITY)).2.compiled, [0, 1, 2]);
}

#[test]
fn a_tiling_that_spills_is_never_chosen_if_another_does_not() {
    let chosen = |spilling| picked(|n, _, _| [1.0, 0.5, 0.9, 9.0, 9.0][n], spilling, Some(f64::INFINITY)).0;
    assert_eq!(chosen(&[]), 1);
    assert_eq!(chosen(&[1]), 2, "however fast it is");
    assert_eq!(chosen(&[0, 1, 2]), 3);
    assert_eq!(chosen(&[0, 1, 2, 3]), 4, "even if that takes another kernel");
    assert_eq!(chosen(&[0, 1, 2, 3, 4]), 1, "but no untiled one");
    assert_eq!(picked(|_, _, _| 1.0, &[0], None).0, 1, "also when nothing is timed");
}

#[test]
fn choosing_keeps_to_its_time() {
    let cases = [(1, None, 0), (1, Some(100.0), 0), (1, Some(300.0), 1), (1, Some(500.0), 2), (8, Some(300.0), 2)];
    for (at_once, spare_ms, rivals) in cases {
        let (winner, by, bench) = picked_on(at_once, |n, _, _| [1.0, 0.9, 0.8][n], &[], spare_ms);
        assert_eq!((winner, by == ChosenBy::Timing, bench.compiled.len()), (rivals, rivals > 0, rivals as usize + 1));
        assert!(bench.now_ms <= 200.0 + spare_ms.unwrap_or(0.0), "{}", bench.now_ms);
    }
}

/// Which tiling wins is a matter of speed, so this asks only who chose, and that the choice then holds.
#[test]
fn a_choice_is_made_once_kept_on_resuming_and_not_made_in_software() {
    if !Rig::system().enter() {
        return;
    }
    let run = |device: &mut Device, id: &str, no_tuned| {
        let options = Options { iters: Some(1), no_tuned, ..Options::default() };
        let (placed, control) = (Placed::new(0, best(id)), Control::default());
        let outcome = block_on(execute::run(&mut device.runners[0], &placed, &options, None, &control)).unwrap();
        assert_eq!(outcome.row.status, Status::Ok, "{:?}", outcome.row.reason);
        outcome
    };
    let (id, mut device) = ("gemm/f32/m=24,n=40,k=16", block_on(Device::best()).unwrap());
    let in_software = run(&mut device, id, false).row;
    assert_eq!((in_software.chosen_by.as_deref(), in_software.choose_ms), (Some("model"), None));

    device.runners[0].target.kind = DeviceKind::Integrated;
    let first = run(&mut device, id, false);
    assert!(first.row.chosen_by.as_deref() == Some("timing") && first.row.choose_ms.is_some());
    let again = run(&mut device, id, false);
    assert_eq!((&again.row.params, &again.row.chosen_by), (&first.row.params, &first.row.chosen_by));
    assert!(again.choices.is_empty() && again.row.choose_ms.is_none());
    assert_eq!(run(&mut device, id, true).row.chosen_by.as_deref(), Some("model"));

    device.runners[0].target.chosen = Choices::default();
    device.keep_choices_of(&[first.row]);
    assert_eq!(device.runners[0].target.chosen, first.choices);
}

#[test]
fn a_remembered_choice_holds_in_a_model_unless_the_kernel_does_not_list_it() {
    let request = best("model/f16/prompt=256,layers=2,hidden=256,intermediate=512,heads=4,vocabulary=300,weights=q4_0");
    let mut target = crate::run::kernel_tests::h100();
    let plan = Plan::new(&request, &target, None).unwrap();
    let (index, _, step) = choosable(&plan).find(|it| it.1.code.kernel == "coop").unwrap();
    assert!(choosable(&plan).any(|it| it.1.op == "attention"));
    let mut params = request.kernel.entries(step, &target)[0].offers(step, &target).remove(1).params;
    for is_listed in [true, false] {
        params.insert("band".to_owned(), if is_listed { params["band"] } else { 3 });
        let chosen = Chosen { kernel: "coop".to_owned(), params: params.clone(), by: ChosenBy::Timing };
        target.chosen.0.insert(request.kernel.key(step, &target), chosen);
        let steps = Plan::new(&request, &target, None).unwrap().steps;
        let timed = steps.iter().filter(|it| it.code.chosen_by == Some(ChosenBy::Timing)).count();
        assert_eq!((steps[index].code.params == params, timed), (is_listed, if is_listed { 2 } else { 0 }));
    }
}
