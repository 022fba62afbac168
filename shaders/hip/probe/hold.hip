// Holds the stream for a number of cycles, while the host queues launches behind it.

KERNEL run(Args args) {
    // Some AMD counters have only 20 bits. The count of trips ends the loop if one stands still.
    u64 last = clock64(), elapsed = 0;
    for (u64 trip = 0; trip < args.word[0] && elapsed < args.word[0]; trip++) {
        u64 now = clock64();
        elapsed += (now - last) & 0xfffff;
        last = now;
    }
}
