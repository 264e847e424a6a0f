#pragma once

namespace hr {

// While one exists, this thread's ForkGuards do not hold up `fork`. It is for foreign code amid
// guarded work, which may need a lock that the forking thread holds, or may itself fork. A child
// that is forked meanwhile finds that work half done.
class ForkPause {
 public:
  ForkPause();
  ForkPause(const ForkPause&) = delete;
  ForkPause& operator=(const ForkPause&) = delete;
  ~ForkPause();

 private:
  int depth_;
};

}  // namespace hr
