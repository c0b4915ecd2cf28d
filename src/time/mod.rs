//! Clock, zone and calendar.
