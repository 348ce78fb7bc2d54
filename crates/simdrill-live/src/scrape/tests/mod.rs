mod doubts;
mod fuzz;
mod mapping;
mod proposal;
mod reader;
mod rounds;
