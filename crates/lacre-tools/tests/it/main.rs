mod help;
mod receiver;
