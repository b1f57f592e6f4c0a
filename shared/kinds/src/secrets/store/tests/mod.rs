mod bench;
mod declaring;
mod ownership;
mod values;
