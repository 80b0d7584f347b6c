import java.lang.management.ManagementFactory;

/** Prints its pid, then computes on a thread for as many milliseconds of CPU time as it is told. */
public class Hot {
  static long sink;

  static long leaf(long seed) {
    return seed * 31 + 7;
  }

  static long middle(long seed) {
    return leaf(seed) + 1;
  }

  static void outer() {
    for (int i = 0; i < 20000; i++) sink = middle(sink);
  }

  static void work(long nanoseconds) {
    var threads = ManagementFactory.getThreadMXBean();
    while (threads.getCurrentThreadCpuTime() < nanoseconds) outer();
  }

  public static void main(String[] arguments) {
    System.out.println(ProcessHandle.current().pid());
    new Thread(() -> work(Long.parseLong(arguments[0]) * 1000000), "worker").start();
  }
}
