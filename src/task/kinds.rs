//! The tasks, losses, solvers, smoothings and decoders that have a name.

use crate::named_enum::named_enum;

named_enum! {
    /// What a predictor gives. It follows from the training data.
    TaskKind {
        /// A label for each item of a sequence.
        Sequence = "sequence",
        /// One label for a row of a table.
        Multiclass = "multiclass",
        /// A set of labels for a row of a table.
        Multilabel = "multilabel",
    }
}

named_enum! {
    /// The loss in the objective.
    LossKind {
        /// The structural hinge loss.
        Hinge = "hinge",
        /// The hinge under ℓ₂² smoothing at a fixed μ.
        L2 = "l2",
        /// The hinge under entropy smoothing at a fixed μ.
        Entropy = "entropy",
        /// The log loss of a conditional random field.
        Log = "log",
        /// The quadratic surrogate, which is consistent for any costs.
        Quadratic = "quadratic",
        /// The projection loss, which is consistent under [`Decoder::Risk`](super::Decoder::Risk) and needs only max.
        Projection = "projection",
    }
}

named_enum! {
    /// The solver. Those that need a smooth loss smooth the hinge, and report the hinge itself.
    SolverKind {
        /// The best choice for the loss. It may change between releases.
        Auto = "auto",
        /// Catalyst around the working-set dual solver. It needs the hinge or the projection loss.
        Dual = "dual",
        /// Catalyst around SVRG, with falling smoothing on the hinge.
        Casimir = "casimir",
        /// Catalyst around SVRG, with constant smoothing on the hinge.
        CasimirConst = "casimir-const",
        /// Casimir as published, for comparison. It needs the hinge.
        CasimirPlain = "casimir-plain",
        /// SVRG without acceleration.
        Svrg = "svrg",
        /// Averaged stochastic gradient descent.
        Sgd = "sgd",
        /// Averaged stochastic gradient descent with the step 1/(λt). It needs λ > 0.
        Pegasos = "pegasos",
        /// Block-coordinate Frank-Wolfe. It needs the hinge and λ > 0.
        Bcfw = "bcfw",
        /// argmin's L-BFGS.
        Lbfgs = "lbfgs",
        /// The secant method around SVRG. It needs a smooth loss.
        Secant = "secant",
    }
}

named_enum! {
    /// How a solver smooths the hinge.
    SmoothingKind {
        /// By ℓ₂², with a top-K oracle.
        L2 = "l2",
        /// By entropy, with an exp oracle.
        Entropy = "entropy",
        /// By a projection, with max alone.
        Projection = "projection",
    }
}

impl SolverKind {
    /// Whether it minimises the hinge by smoothing it.
    pub(super) fn smooths(self) -> bool {
        !matches!(self, Self::Dual | Self::Sgd | Self::Pegasos | Self::Bcfw)
    }
}

named_enum! {
    /// Which (attribute, label) pairs have a weight.
    Pairs {
        /// Every pair.
        All = "all",
        /// Those that occur in the training data, as by default in CRFsuite. All transitions and biases do.
        Seen = "seen",
    }
}
