mod doubts;
mod fuzz;
mod mapping;
mod reader;
