//! A named loss as text.

use std::fmt;
use std::str::FromStr;

use super::{NamedLoss, Shape};
use crate::{Error, Result};

const FORMS: &str = "zero-one:K, block:B,S, mixed:B,S,ETA, hamming:T, ordinal:K, ordinal-squared:K, precision:P,N, abstain:K,COST or pairwise:N";

fn size(text: &str) -> Result<u128> {
    let (base, power) = text.split_once('^').unwrap_or((text, "1"));
    let value = || base.trim().parse::<u128>().ok()?.checked_pow(power.trim().parse().ok()?);
    value()
        .ok_or_else(|| Error::InvalidOptions(format!("`{text}` is not a whole number below 2^128")))
}

fn number(text: &str) -> Result<f64> {
    text.trim().parse().map_err(|_| Error::InvalidOptions(format!("`{text}` is not a number")))
}

impl FromStr for NamedLoss {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (name, numbers) = text.split_once(':').unwrap_or((text, ""));
        let count = |text| {
            usize::try_from(size(text)?).map_err(|_| {
                Error::InvalidOptions(format!("`{text}` is too large for the {name} loss"))
            })
        };
        match (name, &Vec::from_iter(numbers.split_terminator(','))[..]) {
            ("zero-one" | "0-1", [labels]) => Self::zero_one(size(labels)?),
            ("block", [blocks, members]) => Self::block(size(blocks)?, size(members)?),
            ("mixed", [blocks, members, eta]) => {
                Self::mixed(size(blocks)?, size(members)?, number(eta)?)
            }
            ("hamming", [bits]) => Self::hamming(count(bits)?),
            ("ordinal", [grades]) => Self::ordinal(count(grades)?),
            ("ordinal-squared", [grades]) => Self::ordinal_squared(count(grades)?),
            ("precision", [chosen, items]) => Self::precision(count(chosen)?, count(items)?),
            ("abstain", [labels, cost]) => Self::abstain(count(labels)?, number(cost)?),
            ("pairwise", [items]) => Self::pairwise(count(items)?),
            _ => Err(Error::InvalidOptions(format!("`{text}` is not a task loss: write {FORMS}"))),
        }
    }
}

impl fmt::Display for NamedLoss {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let short = |size: u128| match size.is_power_of_two() && size > 1 << 20 {
            true => format!("2^{}", size.ilog2()),
            false => size.to_string(),
        };
        match self.0 {
            Shape::Mixed { blocks, size: 1, .. } => write!(f, "zero-one:{}", short(blocks)),
            Shape::Mixed { blocks, size, eta: 0.0 } => {
                write!(f, "block:{},{}", short(blocks), short(size))
            }
            Shape::Mixed { blocks, size, eta } => {
                write!(f, "mixed:{},{},{eta}", short(blocks), short(size))
            }
            Shape::Hamming { bits } => write!(f, "hamming:{bits}"),
            Shape::Ordinal { grades, power: 1 } => write!(f, "ordinal:{grades}"),
            Shape::Ordinal { grades, .. } => write!(f, "ordinal-squared:{grades}"),
            Shape::Precision { chosen, items } => write!(f, "precision:{chosen},{items}"),
            Shape::Abstain { labels, cost } => write!(f, "abstain:{labels},{cost}"),
            Shape::Pairwise { items } => write!(f, "pairwise:{items}"),
        }
    }
}
