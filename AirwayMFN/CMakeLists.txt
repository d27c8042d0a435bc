set(MODULE_NAME AirwayMFN)

file(GLOB_RECURSE PACKAGE_SCRIPTS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS
  ${MODULE_NAME}Lib/*.py
  airway_mfn/*.py
  )

set(MODULE_PYTHON_SCRIPTS
  ${MODULE_NAME}.py
  ${PACKAGE_SCRIPTS}
  )

file(GLOB PANEL_RESOURCES RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS
  Resources/Icons/*
  Resources/UI/*.ui
  )

set(MODULE_PYTHON_RESOURCES
  ${PANEL_RESOURCES}
  airway_mfn/models/default.npz
  airway_mfn/models/ends.npz
  airway_mfn/models/joins.npz
  airway_mfn/models/lobes.npz
  airway_mfn/py.typed
  )

slicerMacroBuildScriptedModule(
  NAME ${MODULE_NAME}
  SCRIPTS ${MODULE_PYTHON_SCRIPTS}
  RESOURCES ${MODULE_PYTHON_RESOURCES}
  WITH_GENERIC_TESTS
  )

if(BUILD_TESTING)
  slicer_add_python_unittest(SCRIPT ${MODULE_NAME}.py)
endif()
