//! Vector lanes under masks.
