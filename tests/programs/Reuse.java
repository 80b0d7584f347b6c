import java.net.URL;
import java.net.URLClassLoader;

/**
 * Runs the classes First and Second in turn, each on a thread of its name. The first is unloaded in
 * between, so that the second's code can take its memory.
 */
public class Reuse {
  public static class First implements Runnable {
    static long sink;

    static void work(int[][] numbers, String text, boolean flag) {
      for (int i = 0; i < 20000; i++) sink = sink * 31 + 7;
    }

    public void run() {
      for (int i = 0; i < 4000; i++) work(null, "", true);
    }
  }

  public static class Second implements Runnable {
    static long sink;

    static void work(int[][] numbers, String text, boolean flag) {
      for (int i = 0; i < 20000; i++) sink = sink * 31 + 7;
    }

    public void run() {
      for (int i = 0; i < 4000; i++) work(null, "", true);
    }
  }

  static void play(String name) throws Exception {
    URL[] places = {Reuse.class.getProtectionDomain().getCodeSource().getLocation()};
    try (var loader = new URLClassLoader(places, null)) {
      var task = (Runnable) loader.loadClass("Reuse$" + name).getConstructor().newInstance();
      var thread = new Thread(task, name);
      thread.start();
      thread.join();
    }
  }

  public static void main(String[] arguments) throws Exception {
    // An unloading sets off a sweep, and it takes two of those to free code.
    for (int i = 0; i < 2; i++) {
      play("First");
      Thread.sleep(300);
      System.gc();
      Thread.sleep(50);
    }
    play("Second");
  }
}
