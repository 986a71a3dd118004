//! Functions of one number.

use crate::named_enum::named_enum;
use crate::weights::kernels::Kernels;

named_enum! {
    /// A function that a [`Network`](super::Network) applies to every number. The theory of
    /// prox-linear asks for a smooth one.
    Activation {
        /// max(x, 0), which is not smooth.
        Relu = "relu",
        /// tanh x.
        Tanh = "tanh",
        /// ln(1 + eˣ).
        Softplus = "softplus",
        /// x/(1 + e⁻ˣ).
        Silu = "silu",
    }
}

impl Activation {
    /// Applies it to `values`, and returns its derivative at each. NaN stays NaN.
    pub(super) fn apply(self, values: &mut [f64]) -> Vec<f64> {
        let mut slopes: Vec<f64> = values.iter().map(|x| -x.abs()).collect();
        if self != Self::Relu {
            Kernels::detect().exp(&mut slopes, if self == Self::Tanh { 0.5 } else { 1.0 });
        }
        // Each slope is now e^−|x|, or for tanh its square.
        let sigmoid = |x: f64, decay: f64| if x >= 0.0 { 1.0 } else { decay } / (1.0 + decay);
        let pairs = values.iter_mut().zip(&mut slopes);
        match self {
            Self::Relu => pairs.for_each(|(x, slope)| {
                *slope = f64::from(*x > 0.0);
                *x *= *slope;
            }),
            Self::Tanh => pairs.for_each(|(x, slope)| {
                *x = ((1.0 - *slope) / (1.0 + *slope)).copysign(*x) + 0.0 * *x;
                *slope = 1.0 - *x * *x;
            }),
            Self::Softplus => pairs.for_each(|(x, slope)| {
                (*x, *slope) = (*x * f64::from(*x > 0.0) + slope.ln_1p(), sigmoid(*x, *slope));
            }),
            Self::Silu => pairs.for_each(|(x, slope)| {
                let gate = sigmoid(*x, *slope);
                (*x, *slope) = (*x * gate, gate * (1.0 + *x * (1.0 - gate)));
            }),
        }
        slopes
    }
}
