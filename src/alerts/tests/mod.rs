mod delivery;
mod format_2;
mod rig;
mod rules;
mod thresholds;
mod weeks;
mod world;
