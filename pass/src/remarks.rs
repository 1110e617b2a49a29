//! What docc says of each loop.

use crate::session::Session;
use docc_lift::{Dismissal, Unliftable, demangle};
use docc_llvm::{DebugLocation, Function, Host};
use docc_opt::Refusal;

const REFUSED: &str = "loop left as it is: ";

pub struct Verdict {
    pub is_optimised: bool,
    /// Scripts match on it.
    pub name: String,
    pub sentence: String,
    /// As in `Offloaded`.
    pub objection: Option<String>,
}

impl Verdict {
    pub fn optimised(name: impl Into<String>, sentence: String) -> Verdict {
        Verdict { is_optimised: true, name: name.into(), sentence, objection: None }
    }

    pub fn missed(name: &str, sentence: String) -> Verdict {
        Verdict { is_optimised: false, ..Verdict::optimised(name, sentence) }
    }

    fn refused(name: &'static str, reason: impl std::fmt::Display) -> Verdict {
        Verdict::missed(name, format!("{REFUSED}{reason}"))
    }

    /// Of a refusal.
    pub fn reason(&self) -> &str {
        self.sentence.trim_start_matches(REFUSED)
    }
}

impl From<Unliftable> for Verdict {
    fn from(reason: Unliftable) -> Verdict {
        Verdict::refused(reason.name(), reason)
    }
}

impl From<Dismissal> for Verdict {
    fn from(reason: Dismissal) -> Verdict {
        match reason {
            Dismissal::Opaque(reason) => reason.into(),
            Dismissal::Uncounted => Refusal::NotCounted.into(),
            Dismissal::Short => Refusal::TooSmall.into(),
            Dismissal::Run => Refusal::ShortRun.into(),
        }
    }
}

impl From<Refusal> for Verdict {
    fn from(mut reason: Refusal) -> Verdict {
        if let Refusal::OpaqueCall { callee } = &mut reason {
            *callee = demangle(callee);
        }
        Verdict::refused(reason.name(), reason)
    }
}

pub struct Remark {
    pub at: Option<DebugLocation>,
    pub verdict: Verdict,
}

impl Remark {
    pub fn emit(&self, host: &Host, function: Function) {
        let Verdict { is_optimised, name, sentence, .. } = &self.verdict;
        let text = format!("{sentence} [{name}]");
        if *is_optimised {
            host.remark_passed(function, self.at, name, &text);
        } else if self.at.is_none_or(|at| at.position().inlined_at.is_none()) {
            host.remark_missed(function, self.at, name, &text);
        } else {
            // An inlined loop that stays as it is gets its remark in its own function.
            return;
        }
        if let Some(recorder) = Session::get(host).and_then(|it| it.settings.recorder.as_ref()) {
            recorder.add_remark(function, self.at, &self.verdict);
        }
    }
}
