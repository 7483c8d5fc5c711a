package files_test

import _ "github.com/sluice/sluice/internal/endpoint/all" // the tests' locations name its file stores
