//! Devices are the union of what wgpu, HIP and CUDA see.

use super::{Adapter, wgpu};
use crate::{
    DeviceInfo, Error, Result,
    device::{Backend, Count},
};

/// One physical device, with each back end that reaches it.
#[derive(Debug, Clone)]
pub struct Card {
    pub info: DeviceInfo,
    pub backends: Vec<Adapter>,
}

impl Card {
    #[cfg(not(target_arch = "wasm32"))]
    pub fn processor() -> Self {
        let info = super::cpu::info();
        Self { backends: vec![Adapter::Cpu(info.clone())], info }
    }
}

/// Every device of this machine, the best kind first.
pub async fn discover() -> Vec<Card> {
    #[cfg(any(feature = "hip", feature = "cuda"))]
    super::native::prefer_newer_libstdcxx();
    let card = |adapter: wgpu::Adapter| Card { info: adapter.info().clone(), backends: vec![Adapter::Wgpu(adapter)] };
    let mut cards = wgpu::Adapter::all().await.into_iter().map(card).collect();
    for runtime in [Backend::Hip, Backend::Cuda] {
        merge(&mut cards, native_cards(runtime).unwrap_or_default());
    }
    cards.sort_by_key(|card| card.info.kind);
    mark_second_drivers(&mut cards);
    cards.iter_mut().for_each(|card| gather_counts(&mut card.info));
    cards
}

/// Adds what the vendor's runtime and the kernel count to what Vulkan does.
fn gather_counts(info: &mut DeviceInfo) {
    let cu_mode = std::env::var_os("GPU_ENABLE_WGP_MODE").is_some_and(|value| value == "0");
    for native in info.native.clone() {
        info.add_count(Count::native(&native, cu_mode));
    }
    #[cfg(target_os = "linux")]
    if let Some(units) = info.pci.as_ref().and_then(|pci| super::amdgpu::Card::at("/".as_ref(), pci).compute_units()) {
        info.add_count(Count::new("KFD", units, "CUs"));
    }
    info.judge();
}

/// Parts of a partitioned card may share an address too, but also their driver.
fn mark_second_drivers(cards: &mut [Card]) {
    for index in 0..cards.len() {
        let (earlier, own) = (&cards[..index], &cards[index].info);
        cards[index].info.same_card_as = earlier.iter().position(|card| {
            card.info.is_same_card(own) && (&card.info.api, &card.info.driver) != (&own.api, &own.driver)
        });
    }
}

/// The cards that HIP or CUDA sees, or why it sees none.
pub fn native_cards(runtime: Backend) -> Result<Vec<Card>> {
    #[cfg(any(feature = "hip", feature = "cuda"))]
    if [(Backend::Hip, cfg!(feature = "hip")), (Backend::Cuda, cfg!(feature = "cuda"))].contains(&(runtime, true)) {
        let card = |adapter: super::native::Adapter| Card {
            info: DeviceInfo { uuid: adapter.uuid, ..adapter.info.clone() },
            backends: vec![Adapter::Native(adapter)],
        };
        return Ok(super::native::Adapter::all(runtime)?.into_iter().map(card).collect());
    }
    Err(Error::NoDevice(format!("this wgbench was built without the `{runtime}` feature")))
}

/// What keeps HIP or CUDA from running all of its rows.
#[cfg(feature = "cli")]
pub fn native_troubles(runtime: Backend) -> Vec<String> {
    let errors = match native_cards(runtime).map(|cards| cards.into_iter().flat_map(|card| card.backends).next()) {
        #[cfg(any(feature = "hip", feature = "cuda"))]
        Ok(Some(Adapter::Native(adapter))) => adapter.missing_libraries(),
        found => found.err().into_iter().collect::<Vec<_>>(),
    };
    errors.iter().map(ToString::to_string).collect()
}

/// Gives each of `found` to the cards that it is, or lists it as a new one. Two Vulkan drivers may
/// list one card; the parts of a partitioned card may share an address, and stay apart. Indices are
/// no guide: each API has its own order, and may hide some cards.
fn merge(cards: &mut Vec<Card>, found: Vec<Card>) {
    let mut taken = vec![false; cards.len()];
    for new in found {
        let mut placed = false;
        for (card, taken) in
            cards.iter_mut().zip(&mut taken).filter(|(card, taken)| !**taken && card.info.is_same_card(&new.info))
        {
            card.backends.extend(new.backends.iter().cloned());
            card.info.native.extend(new.info.native.iter().cloned());
            (*taken, placed) = (true, true);
        }
        cards.extend((!placed).then_some(new));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::device::NativeInfo;

    fn card(pci: Option<&str>, uuid: Option<u8>, architecture: Option<&str>) -> Card {
        let native = architecture.map(|name| NativeInfo {
            runtime: Backend::Cuda,
            architecture: name.to_owned(),
            multiprocessors: 1,
            warp_size: 32,
            clock_khz: 1,
        });
        let info =
            DeviceInfo { pci: pci.map(str::to_owned), native: native.into_iter().collect(), ..Default::default() };
        Card { info: DeviceInfo { uuid: uuid.map(|byte| [byte; 16]), ..info }, backends: Vec::new() }
    }

    #[test]
    fn one_card_under_two_drivers_is_marked_and_two_equal_cards_are_not() {
        let listed = [(Some("a"), "radv"), (Some("b"), "radv"), (Some("b"), "amdvlk"), (None, "x"), (None, "y")];
        let mut cards = listed.map(|(pci, driver)| {
            let mut card = card(pci, None, None);
            card.info.driver = Some(driver.to_owned());
            card
        });
        mark_second_drivers(&mut cards);
        assert_eq!(cards.map(|card| card.info.same_card_as), [None, None, Some(1), None, None]);
    }

    #[test]
    fn cards_are_matched_by_address_or_uuid_and_never_by_index() {
        let mut cards = vec![card(None, None, None), card(Some("a"), None, None), card(None, Some(7), None)];
        let found = [(Some("b"), Some(7), "by uuid"), (Some("a"), None, "by address"), (None, None, "alone")];
        merge(&mut cards, found.map(|(pci, uuid, name)| card(pci, uuid, Some(name))).to_vec());
        let names = cards.iter().map(|card| card.info.native.first().map(|native| native.architecture.as_str()));
        assert_eq!(names.collect::<Vec<_>>(), [None, Some("by address"), Some("by uuid"), Some("alone")]);
    }
}
