<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="nextest-run" tests="3" skipped="0" failures="1" errors="0" uuid="840e1e16-c39c-442d-b0ce-2c989569113e" timestamp="2026-12-29T21:49:20.736+00:00" time="0.016">
    <testsuite name="shop::tax" tests="2" skipped="0" errors="0" failures="1">
        <testcase name="zero" classname="shop::tax" timestamp="2026-12-29T21:49:20.737+00:00" time="0.008"/>
        <testcase name="rate" classname="shop::tax" timestamp="2026-12-29T21:49:20.737+00:00" time="0.008">
            <failure message="thread &apos;rate&apos; (21997) panicked at tests/tax.rs:1:19" type="test failure with exit code 101">thread &apos;rate&apos; (21997) panicked at tests/tax.rs:1:19:
assertion `left == right` failed
  left: 25
 right: 20
note: run with `RUST_BACKTRACE=1` environment variable to display a backtrace</failure>
            <system-out>
running 1 test
test rate ... FAILED

failures:

failures:
    rate

test result: FAILED. 0 passed; 1 failed; 0 ignored; 0 measured; 1 filtered out; finished in 0.00s

</system-out>
            <system-err>
thread &apos;rate&apos; (21997) panicked at tests/tax.rs:1:19:
assertion `left == right` failed
  left: 25
 right: 20
note: run with `RUST_BACKTRACE=1` environment variable to display a backtrace
</system-err>
        </testcase>
    </testsuite>
    <testsuite name="shop::till" tests="1" skipped="0" errors="0" failures="0">
        <testcase name="total" classname="shop::till" timestamp="2026-12-29T21:49:20.745+00:00" time="0.007"/>
    </testsuite>
</testsuites>
