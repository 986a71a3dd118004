//! The SVG of a run.

use argmin::core::Executor;
use argmin::core::observers::ObserverMode;
use structmin::report::{Convergence, Trace};
use structmin::solver::Sgd;

use crate::common::chain_risk;

#[test]
fn a_plot_has_both_axes_and_escapes_its_names() {
    for (lambda, title) in [(0.5, "best lower bound"), (0.0, "lowest objective")] {
        let (trace, mut plot) = (Trace::new(), Convergence::new());
        let executor = Executor::new(chain_risk(1, 20, lambda), Sgd::new());
        executor.add_observer(trace.observer(), ObserverMode::Always).run().unwrap();
        plot.add("<b> & co", &trace);
        plot.add("nothing", &Trace::new());
        let svg = plot.to_svg().unwrap();
        for text in [title, "oracle passes", "seconds", "&lt;b&gt; &amp; co"] {
            assert!(svg.contains(text), "{text}");
        }
    }
    assert!(Convergence::new().to_svg().unwrap().starts_with("<svg"));
}
