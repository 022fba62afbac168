//! Compute units: what each source counts, and whether they agree.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use serde_with::skip_serializing_none;

use super::{Backend, DeviceInfo, NativeInfo, known};

/// RDNA pairs its compute units, and this is its name for a pair.
const PAIRS: &str = "workgroup processors";

const TIMING: &str = "timing";
const TABLE: &str = "table";

/// How many compute units a device has, and the evidence.
#[skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ComputeUnits {
    pub value: Option<u32>,
    pub unit: Option<String>,
    /// `agree`, `converted`, `conflict`, `single` or `unknown`.
    pub agreement: Option<String>,
    pub verdict: Option<String>,
    #[serde(default)]
    pub sources: Vec<Count>,
    #[serde(flatten)]
    pub unknown: Map<String, Value>,
}

/// What one source counts.
#[skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Count {
    pub source: String,
    pub value: Option<u32>,
    pub unit: Option<String>,
    /// Where the figure is from, or why there is none.
    pub note: Option<String>,
    #[serde(flatten)]
    pub unknown: Map<String, Value>,
}

impl Count {
    pub fn new(source: &str, value: u32, unit: &str) -> Self {
        Self { source: source.to_owned(), value: Some(value), unit: Some(unit.to_owned()), ..Self::default() }
    }

    /// The width of the staircase's steps, or why it is not known.
    pub fn timed(step: Result<u32, String>) -> Self {
        match step {
            Ok(width) => Self::new(TIMING, width, "workgroups at once"),
            Err(why) => {
                Self { source: TIMING.to_owned(), note: Some(format!("inconclusive: {why}")), ..Self::default() }
            }
        }
    }

    /// `cu_mode` says that HIP was told not to pair RDNA's compute units.
    pub fn native(native: &NativeInfo, cu_mode: bool) -> Self {
        let (source, unit) = match native.runtime {
            Backend::Hip if native.is_rdna() && !cu_mode => ("HIP", PAIRS),
            Backend::Hip => ("HIP", "CUs"),
            _ => ("CUDA", "SMs"),
        };
        Self::new(source, native.multiprocessors, unit)
    }

    fn counts_pairs(&self) -> bool {
        self.unit.as_deref() == Some(PAIRS)
    }

    fn units(&self) -> Option<u32> {
        Some(self.value?.saturating_mul(if self.counts_pairs() { 2 } else { 1 }))
    }
}

impl ComputeUnits {
    #[cfg(feature = "cli")]
    pub fn conflicts(&self) -> bool {
        self.agreement.as_deref() == Some("conflict")
    }

    /// Such as `132 SMs (4 sources agree)`.
    pub fn brief(&self) -> Option<String> {
        let counted = self.sources.iter().filter(|count| count.value.is_some()).count();
        let evidence = match self.agreement.as_deref()? {
            "conflict" => "sources conflict: see `wgbench info`".to_owned(),
            "single" => "1 source".to_owned(),
            _ => format!("{counted} sources agree"),
        };
        Some(format!("{} {} ({evidence})", self.value?, self.unit.as_ref()?))
    }
}

impl DeviceInfo {
    /// Replaces what the same source said before. [`Self::judge`] must follow.
    pub(crate) fn add_count(&mut self, count: Count) {
        let sources = &mut self.compute_units.get_or_insert_default().sources;
        sources.retain(|old| old.source != count.source);
        sources.push(count);
    }

    fn counts(&self) -> impl Iterator<Item = &Count> {
        self.compute_units.iter().flat_map(|units| &units.sources)
    }

    /// Whether an API has given a count, or the staircase has been tried.
    pub(crate) fn has_counted_units(&self) -> bool {
        self.counts().any(|count| count.source != TABLE)
    }

    /// The count for which work is split: an API's, or else the staircase's, or else the least that the card is sold with.
    pub(crate) fn units_for_tiling(&self) -> Option<u32> {
        let found = self.counts().filter(|count| count.source != TABLE).find_map(Count::units);
        found.or_else(|| known::card(&self.name)?.0.iter().copied().min())
    }

    pub(super) fn judge_units(&mut self) {
        let unit = match self.vendor.as_deref() {
            Some("NVIDIA") => "SMs",
            Some("AMD") => "CUs",
            Some("Intel") => "Xe cores",
            _ => "cores",
        };
        // A chip that is sold with several counts stands for the one that was found, or for none.
        let found = |value| self.compute_units.iter().flat_map(|all| &all.sources).any(|it| it.units() == Some(value));
        let listed = known::card(&self.name).and_then(|(values, source)| {
            let value = values.iter().copied().find(|&value| values.len() == 1 || found(value))?;
            Some(Count { note: Some(source.to_owned()), ..Count::new(TABLE, value, unit) })
        });
        listed.into_iter().for_each(|count| self.add_count(count));
        let rdna = unit == "CUs"
            && (self.native.iter().any(NativeInfo::is_rdna) || self.subgroup.as_ref().is_some_and(|it| it.min == 32));
        if let Some(units) = &mut self.compute_units {
            units.sources.sort_by_key(|count| [TABLE, TIMING].iter().position(|last| count.source == *last));
            let (value, agreement, verdict) = judge(&units.sources, unit, rdna);
            (units.value, units.unit) = (value, value.map(|_| unit.to_owned()));
            (units.agreement, units.verdict) = (Some(agreement.to_owned()), Some(verdict));
        }
    }
}

/// The first source that is not the staircase gives the count.
fn judge(sources: &[Count], unit: &str, rdna: bool) -> (Option<u32>, &'static str, String) {
    let counted: Vec<_> = sources.iter().filter(|count| count.value.is_some()).collect();
    let said = |count: &Count| format!("{} {}", count.value.unwrap_or(0), count.unit.as_deref().unwrap_or(unit));
    let Some(total) = counted.iter().find(|count| count.source != TIMING).and_then(|count| count.units()) else {
        let timed = counted
            .first()
            .map(|count| format!("; timing finds {}, which may be compute units or groups of them", said(count)));
        return (None, "unknown", format!("no source gives a count{}", timed.unwrap_or_default()));
    };
    let is_half = |count: &Count| count.value.is_some_and(|value| value.checked_mul(2) == Some(total));
    let converted = |count: &Count| is_half(count) && (count.counts_pairs() || (rdna && count.source == TIMING));
    if counted.iter().any(|count| count.units() != Some(total) && !converted(count)) {
        let all: Vec<_> = counted.iter().map(|count| format!("{} {}", count.source, said(count))).collect();
        let reported_agree = counted.iter().all(|count| count.source == TIMING || count.units() == Some(total));
        // Only on NVIDIA's and AMD's cards is the staircase's workgroup known to fill exactly one unit.
        if reported_agree && !["SMs", "CUs"].contains(&unit) {
            return (
                Some(total),
                "single",
                format!("{}; on this make, timing may count something else", all.join(", ")),
            );
        }
        let remedy = "Unset HSA_CU_MASK, ROC_GLOBAL_CU_MASK and AMD_CU_MASK, look for amdgpu.disable_cu, MIG, MPS or a \
            partition mode, stop other work on the card, and run `wgbench doctor`";
        return (Some(total), "conflict", format!("the sources conflict: {}. {remedy}", all.join(", ")));
    }
    match (counted.iter().find(|count| converted(count)), counted.len()) {
        (Some(pairs), sources) => {
            let rest = if sources > 1 { format!("all {total} are there") } else { format!("that makes {total}") };
            let agreement = if sources > 1 { "converted" } else { "single" };
            (Some(total), agreement, format!("{} counts {} {PAIRS} of 2 CUs: {rest}", pairs.source, total / 2))
        }
        (None, 1) => (Some(total), "single", format!("{total} {unit}, by one source alone: {}", counted[0].source)),
        (None, sources) => (Some(total), "agree", format!("{sources} sources agree on {total} {unit}")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn judged(
        name: &str,
        vulkan: Option<u32>,
        hip: (&str, u32, bool),
        step: Option<u32>,
    ) -> (Option<u32>, String, String) {
        let (architecture, multiprocessors) = (hip.0.to_owned(), hip.1);
        let native = NativeInfo { runtime: Backend::Hip, architecture, multiprocessors, warp_size: 32, clock_khz: 1 };
        let mut device = DeviceInfo { name: name.to_owned(), vendor: Some("AMD".to_owned()), ..DeviceInfo::default() };
        vulkan.into_iter().for_each(|count| device.add_count(Count::new("Vulkan", count, "CUs")));
        device.add_count(Count::native(&native, hip.2));
        device.add_count(Count::timed(step.ok_or_else(String::new)));
        device.native.push(native);
        device.judge();
        let units = device.compute_units.unwrap();
        (units.value, units.agreement.unwrap(), units.verdict.unwrap())
    }

    const RX_6800_XT: &str = "AMD Radeon RX 6800 XT (RADV NAVI21)";

    #[test]
    fn hip_counts_pairs_on_rdna_and_the_staircase_may_count_either() {
        for step in [None, Some(36), Some(72)] {
            let verdict = "HIP counts 36 workgroup processors of 2 CUs: all 72 are there".to_owned();
            assert_eq!(
                judged(RX_6800_XT, Some(72), ("gfx1030", 36, false), step),
                (Some(72), "converted".into(), verdict)
            );
        }
    }

    #[test]
    fn cu_mode_and_instinct_cards_need_no_conversion() {
        assert_eq!(judged(RX_6800_XT, Some(72), ("gfx1030", 72, true), None).2, "3 sources agree on 72 CUs");
        assert_eq!(judged("AMD Instinct MI250X", None, ("gfx90a", 110, false), None).2, "2 sources agree on 110 CUs");
        assert_eq!(judged("AMD Instinct MI300X", None, ("gfx942", 304, false), None).2, "2 sources agree on 304 CUs");
    }

    #[test]
    fn units_that_are_really_missing_are_a_conflict() {
        for (name, vulkan, hip, step) in [
            (RX_6800_XT, Some(60), ("gfx1030", 30, false), None),
            (RX_6800_XT, Some(72), ("gfx1030", 36, true), None),
            (RX_6800_XT, Some(72), ("gfx1030", 36, false), Some(24)),
            ("AMD Instinct MI250X", None, ("gfx90a", 55, false), None),
            ("AMD Instinct MI250X", None, ("gfx90a", 110, false), Some(55)),
        ] {
            let (_, agreement, verdict) = judged(name, vulkan, hip, step);
            assert!(agreement == "conflict" && verdict.contains("HSA_CU_MASK"), "{verdict}");
        }
    }

    #[test]
    fn work_is_split_by_the_api_or_else_the_staircase_or_else_the_table() {
        let units = |name: &str, counts: &[Count]| {
            let mut device = DeviceInfo { name: name.to_owned(), ..DeviceInfo::default() };
            counts.iter().for_each(|count| device.add_count(count.clone()));
            device.judge();
            (device.units_for_tiling(), device.has_counted_units())
        };
        let (timed, unsure) = (Count::timed(Ok(132)), Count::timed(Err(String::new())));
        assert_eq!(units("NVIDIA hopper", &[timed.clone(), Count::new("Vulkan", 114, "SMs")]), (Some(114), true));
        assert_eq!(units("NVIDIA hopper", &[timed]), (Some(132), true));
        assert_eq!(units("Apple M2 Pro", &[unsure]), (Some(16), true));
        assert_eq!(units("Intel(R) Arc(tm) B580 Graphics", &[]), (Some(20), false));
        assert_eq!(units("NVIDIA hopper", &[]), (None, false));
    }

    #[test]
    fn the_staircase_alone_is_never_a_count() {
        let (value, agreement, _) = judge(&[Count::timed(Ok(36))], "CUs", true);
        assert_eq!((value, agreement), (None, "unknown"));
    }
}
