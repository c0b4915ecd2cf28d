/** Messages, their stored bytes, and the requests that carried them. */
record Tally(long messages, long bytes, long calls) {
    static final Tally NONE = new Tally(0, 0, 0);

    Tally plus(Tally other) {
        return new Tally(messages + other.messages, bytes + other.bytes, calls + other.calls);
    }

    @Override
    public String toString() {
        return messages + " " + bytes + " " + calls;
    }
}
