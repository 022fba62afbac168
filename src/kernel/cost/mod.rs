//! The cost model, which prices any kernel's tilings on any device.
//!
//! A kernel lists each [`Tiling`] with its [`Footprint`]: what it counts from its own shader. [`Machine`] turns that into
//! a time, from the device's limits, its number of compute units and its peaks. No maker's name comes into it.

mod footprint;
mod time;

pub use self::{
    footprint::{Footprint, SPARE_REGISTERS, Tiling, Trip, Workgroup},
    time::Machine,
};
use crate::{device::Target, shader::Params};

/// A tiling is worth timing if its price is at most this many times the favourite's. On an H200 the model is off by
/// up to a quarter between two tilings, and it knows other GPUs less well.
const DOUBT: f64 = 1.4;

/// Each rival must be compiled, which takes longer than timing it.
const MAX_RIVALS: usize = 4;

/// No GPU has more than 256 registers for an invocation, and an estimate is seldom more than a tenth too high.
const HOPELESS_REGISTERS: u32 = 280;

/// One of a kernel's candidates.
#[derive(Debug, Clone)]
pub struct Offer {
    pub params: Params,
    /// There is none if the kernel orders its candidates itself.
    pub price: Option<Price>,
}

#[derive(Debug, Clone, Copy)]
pub struct Price {
    pub us: f64,
    pub registers: u32,
}

impl Offer {
    pub fn unpriced(params: Params) -> Self {
        Self { params, price: None }
    }
}

/// `tilings` with their prices, the best first: the cheapest of those that should not spill. Those that pass the device's
/// limits, or could only spill, are left out unless all do. Lowering then says which limit it is.
pub fn ranked(mut tilings: Vec<Tiling>, target: &Target) -> Vec<Offer> {
    let fits = |tiling: &Tiling| tiling.footprint.workgroup.fits(target);
    if tilings.iter().any(fits) {
        tilings.retain(fits);
    }
    let has_a_chance = |tiling: &Tiling| tiling.footprint.workgroup.registers <= HOPELESS_REGISTERS;
    if tilings.iter().any(has_a_chance) {
        tilings.retain(has_a_chance);
    }
    let machine = Machine::of(target);
    let price = |Tiling { params, footprint }: Tiling| {
        let price = Price { us: machine.time_us(&footprint), registers: footprint.workgroup.registers };
        (footprint.workgroup.lacking_registers(target), price, params)
    };
    let mut priced: Vec<_> = tilings.into_iter().map(price).collect();
    priced.sort_by(|a, b| a.0.cmp(&b.0).then(a.1.us.total_cmp(&b.1.us)));
    priced.into_iter().map(|(_, price, params)| Offer { params, price: Some(price) }).collect()
}

/// The few of `others` that might be faster than `favourite`, the likeliest first. One that may spill is among them, since
/// the compiler or the clock will tell.
pub fn rivals<'a>(favourite: &Offer, others: &'a [Offer]) -> Vec<&'a Offer> {
    let us = |offer: &Offer| offer.price.map_or(f64::NAN, |price| price.us);
    let mut close: Vec<_> = others.iter().filter(|other| us(other) <= DOUBT * us(favourite)).collect();
    close.sort_by(|a, b| us(a).total_cmp(&us(b)));
    close.truncate(MAX_RIVALS);
    close
}
