#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| reckon_fuzz::stored::run(input));
