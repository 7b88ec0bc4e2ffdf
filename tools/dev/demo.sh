# shellcheck shell=bash
# Shows Stackfall at work on the examples.

record_leaking_suite() {
    say "running mvn test in examples/leaking-suite, as on a card with 256 MiB"
    cp -rT examples/leaking-suite build/demo/suite
    (cd build/demo/suite && "$@" mvn -B test >../suite.log 2>&1) || true
    grep -E '^\[ERROR\] +(ImagesTest|Tests run.*Skipped: 0$)' build/demo/suite.log ||
        fail "the suite should have run and failed; see build/demo/suite.log"
}

record_leaking_program() {
    say "running examples/tiles.c, as on a card with 256 MiB"
    cc -O2 -g examples/tiles.c -lOpenCL -o build/demo/tiles
    "$@" build/demo/tiles 2>&1 || true
}

command_demo() {
    need_packages "${BUILD_PACKAGES[@]}" "${OPENCL_PACKAGES[@]}"
    need_lwjgl
    local leaker=record_leaking_program stackfall=$PWD/build/release/src/stackfall status=0
    if [[ -e /usr/lib/jni/liblwjgl.so ]]; then
        need_packages "${MAVEN_PACKAGES[@]}"
        leaker=record_leaking_suite
    fi
    build release
    mkdir -p build/demo
    cc -O2 -g examples/anagrams.c -o build/demo/anagrams
    say "profiling examples/anagrams.c, which works for a moment and then crashes"
    (ulimit -c 0 && "$stackfall" run --force -o build/demo/anagrams.sfall \
        build/demo/anagrams 2>&1) || status=$?
    ((status == 128 + 11)) || fail "the example should have crashed, but the status is $status"

    echo
    $leaker "$stackfall" record --force -o "$PWD/build/demo/leak.sfall" --gpu-memory-limit 256M --
    echo
    status=0
    "$stackfall" leaks --fail build/demo/leak.sfall || status=$?
    ((status == 1)) || fail "the example's leak was not found"
    echo
    echo "Next: ./dev install ~/.local, then stackfall run YOUR-PROGRAM"
}
