//! Flags, remarks and the cost model.

use anyhow::{Result, ensure};
use docc_integration::profile::Route;
use docc_integration::tenstorrent::Card;
use docc_integration::{Language, Source};
use libtest_mimic::Trial;

use crate::support::{PLAIN, build, expected, trial};

const RELAXED: &str = "-docc-tt-precision=relaxed";
const SAXPY: &str = r#"#include "check.h"
    HELPER void saxpy(int n, float a, const float *x, float *y) {
      for (int i = 0; i < n; i++) y[i] += a * x[i];
    }
    __attribute__((optnone)) int main(void) {
      int n = opaque(9000000);
      float *y = new_floats(n);
      saxpy(n, 1.7f, new_floats(n), y);
      REPORT("y", y, n);
    }"#;

pub fn trials() -> Vec<Trial> {
    vec![
        trial("interface::a_losing_loop_stays_on_the_host", a_losing_loop_stays_on_the_host),
        trial("interface::a_wrong_precision_is_an_error", a_wrong_precision_is_an_error),
        trial("interface::relaxing_leaves_other_types_exact", relaxing_leaves_other_types_exact),
    ]
}

fn a_losing_loop_stays_on_the_host() -> Result<()> {
    let source = Source::new(Language::C, SAXPY)?;
    let (built, card) = (build(&source, PLAIN, &[])?, Card::stand_in()?);
    let objects = |built: &docc_integration::Executable| {
        let remarks = built.remarks()?;
        anyhow::Ok(remarks.iter().any(|one| {
            one.name == "HostIsFaster"
                && one.sentence.contains(RELAXED)
                && one.location.as_ref().is_some_and(|at| at.is_at(source.path(), 3))
        }))
    };
    ensure!(objects(&built)?, "{}", built.diagnostics());
    let output = card.output(built.run().profiled())?;
    output.same_as(&expected(&source, PLAIN, &[])?)?;
    let is_kept =
        |route: &Route| matches!(route, Route::Host { reason } if reason == "the host is faster");
    ensure!(output.profile()?.iter().any(|entry| is_kept(&entry.route)), "{}", output.stderr);
    ensure!(card.log().is_err(), "a worker was started");
    ensure!(!objects(&build(&source, PLAIN, &[RELAXED])?)?, "the flag changed nothing");
    Ok(())
}

fn a_wrong_precision_is_an_error() -> Result<()> {
    let outcome = build(&Source::new(Language::C, SAXPY)?, PLAIN, &["-docc-tt-precision=low"]);
    let message = outcome.err().map(|error| format!("{error:#}")).unwrap_or_default();
    ensure!(message.contains("exact|relaxed"), "{message}");
    Ok(())
}

fn relaxing_leaves_other_types_exact() -> Result<()> {
    let text = r#"
        double dot(int n, const double *a, const float *b) {
          double sum = 0;
          for (int i = 0; i < n; i++) sum += a[i] * b[i];
          return sum;
        }
        void widened(int n, const float *x, float *y) {
          for (int i = 0; i < n; i++) y[i] = x[i] * 0.1 + y[i];
        }
        void product(int n, const double *a, const double *b, double *restrict c) {
          for (int i = 0; i < n; i++)
            for (int j = 0; j < n; j++)
              for (int k = 0; k < n; k++) c[i * n + j] += a[i * n + k] * b[k * n + j];
        }
        int main(void) {}"#;
    let built = build(&Source::new(Language::C, text)?, PLAIN, &[RELAXED])?;
    let remarks = built.remarks()?;
    let offloaded: Vec<_> = remarks.iter().filter(|remark| remark.name == "Offloaded").collect();
    let are_scalar = offloaded.iter().all(|remark| remark.sentence.contains("scalar cores"));
    ensure!(offloaded.len() == 2 && are_scalar, "{}", built.diagnostics());
    Ok(())
}
