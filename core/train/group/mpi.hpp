#pragma once

#include <memory>

#include "train/group/group.hpp"

namespace hr {

// The process's one group of the ranks that mpiexec started; see hr_group_create_mpi.
std::shared_ptr<Group> mpi_group();

}  // namespace hr
