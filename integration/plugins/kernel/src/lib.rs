//! A plugin that replaces a slow function with a hand-scheduled one.
