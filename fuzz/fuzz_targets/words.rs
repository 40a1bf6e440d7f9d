#![no_main]

libfuzzer_sys::fuzz_target!(|input: &str| reckon_fuzz::words::run(input));
